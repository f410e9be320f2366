// Package stack sizes the stack of a goroutine that is about to go deep.
package stack

// reserved makes a stack of 32 KiB, which the runtime rounds it up to.
const reserved = 24 << 10

// Reserve grows a new goroutine's stack at once to what a request takes, in the
// AWS SDK or in a tenant. Left alone it would double four times on the way down,
// and each time the runtime would walk and copy every frame so far.
//
//go:noinline
func Reserve() {
	var room [reserved]byte
	use(&room)
}

//go:noinline
func use(*[reserved]byte) {}
