package main

import (
	"fmt"
	"os"
)

// watchSteal returns a function that reports the steal since this call. Steal is the share of the processors' busy time
// that a virtual machine's host has kept. A figure taken under high steal says more about the host than about the server.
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

// processorTicks returns zeros if /proc/stat cannot be read.
func processorTicks() (busy, stolen int64) {
	text, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, ioWait, irq, softIRQ, steal int64
	_, _ = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d %d",
		&user, &nice, &system, &idle, &ioWait, &irq, &softIRQ, &steal)
	return user + nice + system + irq + softIRQ + steal, steal
}
