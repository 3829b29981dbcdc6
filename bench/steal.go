package main

import (
	"fmt"
	"os"
)

// watchSteal returns what tells how much of the processors' busy time since now a virtual machine's host has kept from it.
// A figure that was taken while that was high says more about the host than about the server.
func watchSteal() func() string {
	busyBefore, stolenBefore := processorTicks()
	return func() string {
		busy, stolen := processorTicks()
		if busy == busyBefore {
			return "steal unknown"
		}
		return fmt.Sprintf("steal %d%%", 100*(stolen-stolenBefore)/(busy-busyBefore))
	}
}

// processorTicks are zero where they cannot be read.
func processorTicks() (busy, stolen int64) {
	text, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, waiting, interrupts, soft int64
	_, _ = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &waiting, &interrupts, &soft, &stolen)
	return user + nice + system + interrupts + soft + stolen, stolen
}
