package main

import (
	"fmt"
	"os"
)

// watchSteal returns a function that reports the CPU steal time since this call, as a share of busy time. Steal time is
// time that the host of a virtual machine gave to other work. A measurement with high steal time is unreliable.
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

// processorTicks returns the machine's cumulative busy and stolen CPU ticks, or zeros if /proc/stat cannot be read.
func processorTicks() (busy, stolen int64) {
	text, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, ioWait, irq, softIRQ, steal int64
	_, _ = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d %d",
		&user, &nice, &system, &idle, &ioWait, &irq, &softIRQ, &steal)
	return user + nice + system + irq + softIRQ + steal, steal
}
