// Package delay makes a fast store as slow as S3, for emulation and benchmarks.
//
// A call waits for a log-normal time around its profile's median, half before
// it takes effect and half after, and for its bytes to travel.
package delay

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"cistern/internal/pause"
	"cistern/snapshot/store"
)

// Profile holds the median time of each kind of request. A delete takes as long as a PUT.
type Profile struct{ Get, Put, List time.Duration }

// The profiles follow published measurements of S3 Standard and S3 Express One Zone.
var (
	Standard = Profile{Get: 20 * time.Millisecond, Put: 50 * time.Millisecond, List: 25 * time.Millisecond}
	Express  = Profile{Get: 3 * time.Millisecond, Put: 10 * time.Millisecond, List: 5 * time.Millisecond}
)

const (
	sigma          = 0.35
	bytesPerSecond = 90e6
)

// Named returns the profile "standard" or "express".
func Named(name string) (Profile, error) {
	switch name {
	case "standard":
		return Standard, nil
	case "express":
		return Express, nil
	}
	return Profile{}, fmt.Errorf("unknown S3 profile %q: give standard or express", name)
}

// Wrap returns store.Remote(s) with the delays of p.
func Wrap(s store.Store, p Profile) store.Store { return &delayed{store.Remote(s), p} }

type delayed struct {
	store.Store
	profile Profile
}

// travel runs call, which reports the bytes that it received, in the middle of a delay.
func travel(ctx context.Context, median time.Duration, sent int, call func() (int, error)) error {
	half := Draw(median) / 2
	arrival := time.Now().Add(half + Transfer(sent))
	if err := sleepUntil(ctx, arrival); err != nil {
		return err
	}
	received, err := call()
	// Counting from the planned arrival keeps a late timer from being paid for twice.
	if err := sleepUntil(ctx, arrival.Add(half+Transfer(received))); err != nil {
		return err
	}
	return err
}

// Draw returns the delay of one request.
func Draw(median time.Duration) time.Duration {
	return time.Duration(float64(median) * math.Exp(sigma*rand.NormFloat64()))
}

// Transfer returns the time that bytes take to travel.
func Transfer(bytes int) time.Duration {
	return time.Duration(float64(bytes) / bytesPerSecond * float64(time.Second))
}

func sleepUntil(ctx context.Context, t time.Time) error {
	if pause.For(ctx, time.Until(t)) {
		return nil
	}
	return ctx.Err()
}

func (d *delayed) Get(ctx context.Context, name string, r store.Range) (body []byte, err error) {
	err = travel(ctx, d.profile.Get, 0, func() (int, error) {
		body, err = d.Store.Get(ctx, name, r)
		return len(body), err
	})
	return body, err
}

func (d *delayed) Put(ctx context.Context, name string, body []byte) error {
	return travel(ctx, d.profile.Put, len(body), func() (int, error) { return 0, d.Store.Put(ctx, name, body) })
}

func (d *delayed) Delete(ctx context.Context, names ...string) error {
	return travel(ctx, d.profile.Put, 0, func() (int, error) { return 0, d.Store.Delete(ctx, names...) })
}

func (d *delayed) List(ctx context.Context, dir string) (infos []store.Info, err error) {
	err = travel(ctx, d.profile.List, 0, func() (int, error) {
		infos, err = d.Store.List(ctx, dir)
		return 0, err
	})
	return infos, err
}

func (d *delayed) Load(ctx context.Context, name, etag string) (v store.Version, err error) {
	err = travel(ctx, d.profile.Get, 0, func() (int, error) {
		v, err = d.Store.Load(ctx, name, etag)
		return len(v.Body), err
	})
	return v, err
}

func (d *delayed) Swap(ctx context.Context, name, etag string, u store.Update) (v store.Version, err error) {
	err = travel(ctx, d.profile.Put, u.Len(), func() (int, error) {
		v, err = d.Store.Swap(ctx, name, etag, u)
		return 0, err
	})
	return v, err
}
