//go:build !linux

package pause

// Thread does nothing off Linux.
func Thread() {}
