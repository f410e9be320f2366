// Package pause has ways to wait: a sleep that a context can cut short, and giving way to other threads.
package pause

import (
	"context"
	"time"
)

// For waits for d, and reports whether ctx outlasted it.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
