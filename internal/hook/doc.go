// Package hook has Arauto's domain types and the rules that need no I/O: what a valid event is, which patterns match
// it, and how the outcome of an attempt moves a delivery and its webhook to their next state.
//
// Every other internal package builds on this one, and it imports none of them.
package hook
