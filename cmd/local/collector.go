package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// So that the collector does not run all the time, any heap may grow by minGrowth, and a small one to smallHeap.
const minGrowth, smallHeap = 16 << 20, 112 << 20

// paceCollector lets the heap grow, between collections, by half as much as a collection
// has to scan. Go's default lets it double, but most of this heap is cached bytes
// with no pointers in them, which cost a collection next to nothing.
func paceCollector() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(growthPercent(heap[0].Value.Uint64(), heap[1].Value.Uint64()+heap[2].Value.Uint64()))
	// The next collection finds this unreachable, and so calls again.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func growthPercent(live, scanned uint64) int {
	const smallest = 4 << 20 // the runtime takes no heap for smaller
	growth := max(minGrowth, scanned/2, live/8, min(live, smallHeap-min(live, smallHeap)))
	return int(growth * 100 / max(live, smallest))
}
