// Package limit bounds everything that orgs share on a node, and shares it fairly.
//
// [Table] lists the resources. Most are a [Pool], and all pools follow one rule: an org gets more only if a multiple
// of its resulting usage stays free. So each org's share shrinks as more orgs compete, and some capacity remains for
// a new org. An [Account] in the context says which org the work is for.
//
// Two things cannot be shared by that rule, because one org's work in a commit delays every org in that commit.
// [Gate] keeps commits short, and [Isolation] moves a busy org to commits of its own.
package limit

import (
	"cmp"
	"math"
	"runtime"

	"github.com/arauto-webhooks/arauto/internal/hook"
)

// Machine describes the resources from which the limits are computed. A field that is zero gets a default.
type Machine struct {
	HasPostgres bool
	// SendMemory is how many bytes sending may take.
	SendMemory int64
	// InboundSockets and OutboundSockets are the shares of the open-file limit. Zero means no limit.
	InboundSockets, OutboundSockets int64
}

// DefaultSendMemory is the SendMemory where none is given.
const DefaultSendMemory = 256 << 20

// A response takes about ResponseFactor times the bytes that were read for it: as rows, as JSON, and in a buffer
// that has grown.
const (
	ResponseFactor = 3
	// FreeReadBytes is the most that a request may read without reserving memory.
	FreeReadBytes = 32 << 10
	// SmallReadBytes is the most that a request may read first and reserve memory for afterwards.
	SmallReadBytes = 512 << 10
	// LargestResponse is the memory that a request reserves before a read that exceeds SmallReadBytes.
	LargestResponse = ResponseFactor * hook.MaxPageBytes
)

const (
	// SendUnit is the memory that a request in flight uses for goroutines, buffers and TLS, excluding its body. Slot
	// weights are in this unit.
	SendUnit = 48 << 10
	// MaxSlotWeight is the weight of a request with the most data that is not counted as large.
	MaxSlotWeight = 2
	// memoryPerIdleRunner sets the limit on idle runners, which is SendMemory divided by this value.
	memoryPerIdleRunner = 128 << 10
)

// Table has every shared resource and its bound.
type Table struct {
	// Requests counts the requests that are under way with orgs' own keys.
	Requests *Pool
	// Processors is for work that keeps a processor busy for longer than a request usually does.
	Processors *Pool
	// SlowFilters limits the events whose filters need more than one turn on a processor. Each such event keeps its
	// parsed data in memory.
	SlowFilters *Pool

	// RequestReads and Writes are the database connections for everything but sending and publishing.
	RequestReads, Writes *Pool
	// SendReads and SendWrites are sending's own connections, so that it never waits behind the API.
	SendReads, SendWrites *Pool
	// RequestBodies is the bytes of the large request bodies that are in memory.
	RequestBodies *BodyMemory
	// ResponseMemory is the bytes of the responses that are made from large reads.
	ResponseMemory *Pool

	// Exports counts the exports that orgs run themselves, and OperatorExports counts the operator's.
	// Each export keeps one page in memory.
	Exports, OperatorExports *Pool
	// ExportPages lets one export at a time read and encode a page.
	ExportPages *Pool

	// Publishes admits events to the group commit.
	Publishes *Gate
	// Isolation has the orgs whose commits are kept apart.
	Isolation *Isolation

	// SendSlots has one slot for each webhook that is being read or sent to.
	SendSlots *Pool
	// ExtraSendSlots is for a webhook's requests after the first, and for what batches and transformations build.
	// Nothing waits for it. So however many extra requests hang, a webhook can still send one request at a time.
	ExtraSendSlots *Pool
	// IdleRunners counts the runners that wait without a slot.
	// Nothing waits for it, and so an idle runner delays no request.
	IdleRunners *Pool
	// LargeData is the bytes of the events being sent that are too large to be read ahead.
	LargeData *Pool
	// SendProcessors limits the goroutines that sign large data or run heavy transformations. If that work used every
	// processor, network I/O would be delayed.
	SendProcessors *Pool
	// LookaheadBytes is for the deliveries that are read ahead. It is divided evenly between the runners.
	LookaheadBytes int64
	// LargeBytesPerWebhook limits one webhook's use of LargeData. It is a third of an org's share, so that a webhook
	// that hangs leaves room for the org's other webhooks.
	LargeBytesPerWebhook int
}

// NewTable returns the limits for a machine, with nothing taken.
func NewTable(machine Machine) *Table {
	processors := runtime.GOMAXPROCS(0)
	halfTheProcessors := max(1, processors/2)

	// On SQLite a read takes a processor, and a wide fan-out starts hundreds of reads at once.
	requestReads := 3
	sendReads := min(3, halfTheProcessors)
	writes := 1
	if machine.HasPostgres {
		requestReads = 4
		sendReads = min(4, processors)
		writes = 2
	}

	// A quarter of the memory is for large data, a sixteenth for reading ahead, and the rest for requests.
	memory := cmp.Or(machine.SendMemory, DefaultSendMemory)
	sends := memory * 11 / 16 / SendUnit
	if machine.OutboundSockets > 0 {
		// A request may try several addresses, and some sockets are idle.
		sends = min(sends, machine.OutboundSockets*3/4)
	}
	inbound := cmp.Or(machine.InboundSockets, math.MaxInt32)

	return &Table{
		Requests:    NewPool(Limits{Capacity: inbound, Headroom: 2, MaxPerOrg: hook.MaxRequestsPerOrg, Guaranteed: 1}),
		Processors:  OneEach(processors),
		SlowFilters: OneEach(8),

		RequestReads:  OneEach(requestReads),
		Writes:        OneEach(writes),
		SendReads:     OneEach(sendReads),
		SendWrites:    OneEach(1),
		RequestBodies: newBodyMemory(),
		ResponseMemory: NewPool(Limits{
			Capacity: 96 << 20, Headroom: 1, MaxPerOrg: LargestResponse, Guaranteed: ResponseFactor * SmallReadBytes,
		}),

		Exports:         OneEach(8),
		OperatorExports: OneEach(4),
		ExportPages:     OneEach(1),

		Publishes: NewGate(),
		Isolation: newIsolation(machine.HasPostgres),

		SendSlots:            NewPool(Limits{Capacity: sends / 2, Headroom: 4, Guaranteed: MaxSlotWeight}),
		ExtraSendSlots:       NewPool(Limits{Capacity: sends / 2, Headroom: 2}),
		IdleRunners:          NewPool(Limits{Capacity: memory / memoryPerIdleRunner, Headroom: 1, Guaranteed: 1}),
		LargeData:            NewPool(Limits{Capacity: memory / 4, Headroom: 4, Guaranteed: hook.MaxDataBytes}),
		SendProcessors:       OneEach(halfTheProcessors),
		LookaheadBytes:       memory / 16,
		LargeBytesPerWebhook: int(memory / 64),
	}
}

// Measured returns the pools that the metrics show, by their names there.
func (t *Table) Measured() map[string]*Pool {
	return map[string]*Pool{
		"requests":    t.Requests,
		"processors":  t.Processors,
		"exports":     t.Exports,
		"first_sends": t.SendSlots,
		"extra_sends": t.ExtraSendSlots,
		"large_data":  t.LargeData,
	}
}
