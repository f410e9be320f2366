//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"cistern/engine"
	"cistern/internal/localtest"
	"cistern/internal/tenant"
	"cistern/internal/usage"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

func metering(r *run) {
	r.part(meteringCPU)
	r.part(monthOfUsage)
	r.note("No server runs without metering, so its time is the median difference between metered and unmetered batches in this process;")
	r.note("the peer is all the CPU time that cmd/local takes for the same GETs over the Redis protocol. %s", simulated)
}

func meteringCPU(r *run) {
	const keys, repeats = 1000, 2000
	get := func(i int) []string { return []string{"GET", sessionKey(i % keys)} }
	s := r.startLocal(localtest.Options{}).server
	r.fill(s, sessions(keys))
	root := store.NewMemory()
	r.create(root, mainTenant, sessions(keys))
	metered, err := usage.Open(root, mainTenant, tenant.Options{Resident: true}, usage.Options{})
	r.must(err)
	defer func() { r.must(metered.Shutdown(r.ctx)) }()

	for _, depth := range []int{1, 16} {
		batches := make([]tenant.Batch, 100)
		for i := range batches {
			batches[i].Auth = tenant.Trusted
			for k := range depth {
				batches[i].Commands = append(batches[i].Commands, get(i*depth+k))
			}
		}
		var added samples // in microseconds a command
		for range r.trials(100) {
			efforts := inTurn(2, 1, func(side int) effort {
				return r.watch([]int{os.Getpid()}, func() float64 {
					for i := range repeats {
						b := &batches[i%len(batches)]
						b.Unmetered = side == 1
						r.must(metered.Do(r.ctx, b))
						if !b.Unmetered {
							metered.Served(50*time.Microsecond, 100, 100)
						}
					}
					return float64(repeats * depth)
				})
			})
			added.add(efforts[0].cpuEach() - efforts[1].cpuEach())
		}
		whole := r.drive(s, traffic{connections: 50, depth: depth, length: r.seconds(2), command: prepared(keys, get)})
		r.add(row{work: fmt.Sprintf("Metering's CPU time a command, in pipelines of %d", depth), unit: micros,
			ours: added.median(), peer: whole.cpuEach(), target: ratioAtMost(0.03)})
	}
}

// undated is a store without a clock, so that a tenant may be told any time.
type undated struct{ store.Store }

func (u undated) Load(ctx context.Context, name, etag string) (store.Version, error) {
	v, err := u.Store.Load(ctx, name, etag)
	v.Date = time.Time{}
	return v, err
}

func (u undated) Swap(ctx context.Context, name, etag string, update store.Update) (store.Version, error) {
	v, err := u.Store.Swap(ctx, name, etag, update)
	v.Date = time.Time{}
	return v, err
}

func monthOfUsage(r *run) {
	const flushes, span = 5, 28 * 24 * time.Hour
	environments, bucket, program := r.size(1000), newBucket(), r.build("functions/cache")
	now := time.Now().Add(-span - time.Hour)
	for i := range environments {
		m, err := usage.Open(undated{bucket}, mainTenant, tenant.Options{Now: func() time.Time { return now }}, usage.Options{})
		r.must(err)
		if i == 0 {
			r.must(m.Create(r.ctx, snapshot.Settings{}))
			_, err := m.AddToken(r.ctx, localtest.Writer(mainTenant), false)
			r.must(err)
		}
		for range flushes {
			now = now.Add(span / time.Duration(environments*flushes))
			r.must(m.Do(r.ctx, &tenant.Batch{Auth: tenant.Trusted, Batch: engine.Batch{Commands: [][]string{setSession(i), {"GET", sessionKey(i)}}}}))
			m.Served(time.Duration(20+pick(i, 80))*time.Millisecond, 200, 200)
			r.must(m.Flush(r.ctx))
		}
		r.must(m.Shutdown(r.ctx))
	}
	s3 := r.serveS3(standard.wrap(bucket))
	var times samples
	for range r.trials(11) {
		r.part(func(r *run) {
			body, took, err := r.launch(program, s3, mainTenant).request("GET", "/_/usage?range=month", "")
			r.must(err)
			var month struct{ Totals struct{ Writes int } }
			r.must(json.Unmarshal(body, &month))
			r.expect("the month's writes", month.Totals.Writes, environments*flushes)
			times.add(ms(took.reply))
		})
	}
	r.add(row{work: fmt.Sprintf("A month's usage of %s environments, from a cold function on `standard`", count(environments)), unit: millis,
		ours: times.median(), target: atMost(1000), detail: fmt.Sprintf("worst %s; %d requests", millis(times.max()), s3.Counts().Requests()/times.len())})
}
