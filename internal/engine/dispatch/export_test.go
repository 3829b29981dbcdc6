package dispatch

// AfterEachRead sets the dispatcher's hook for tests. No runner may be running.
func (d *Dispatcher) AfterEachRead(hook func()) {
	d.afterRead = hook
}
