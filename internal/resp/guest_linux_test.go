package resp_test

import (
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cistern/internal/resp"
	"cistern/internal/resp/resptest"
)

// seat makes c a loop's guest, if the server has loops, so that there are n in all.
func (p *process) seat(c *resptest.Conn, n int) {
	if !eager {
		n = 0
	}
	resptest.Eventually(p.t, "a seat", func() bool {
		c.Want("PING", `"PONG"`)
		return p.loops.Guests() == n
	})
}

func TestGuestLeavesToWaitAndComesBack(t *testing.T) {
	p := start(t, newStore(t), resp.Options{})
	waiter, pusher := p.client(), p.client()
	p.seat(waiter, 1)
	waiter.Want("INCR n\nBLPOP q 0\nINCR n", "1")
	await(t, pusher, "blocked_clients:1")
	pusher.Want("GET n\nRPUSH q job", `"1"`, "1")
	waiter.Want("", `["q","job"]`, "2")
	pusher.Want("QUIT", ok)
	p.seat(waiter, 1)
	resptest.Eventually(t, "an idle guest's leaving", func() bool { return p.loops.Guests() == 0 })
	waiter.Want("INCR n", "3")
}

func TestGuestThatDoesNotReadHoldsNobodyUp(t *testing.T) {
	p := start(t, newStore(t), resp.Options{})
	slow, other := p.client(), p.client()
	value := strings.Repeat("v", 200<<10)
	slow.Do("SET", "k", value)
	p.seat(slow, 1)
	const requests = 100 // more than a socket holds
	for range requests {
		slow.Send([]string{"GET", "k"}, []string{"INCR", "n"})
		other.Want("EXISTS k", "1")
	}
	for i := range int64(requests) {
		if got, n := slow.Receive(), slow.Receive(); got.Str != value || n.Int != i+1 {
			t.Fatalf("reply %d has %d bytes, and then %d", i, len(got.Str), n.Int)
		}
	}
}

func TestKilledGuestRunsNothingMore(t *testing.T) {
	p := start(t, newStore(t), resp.Options{})
	victim := p.client()
	id := victim.Do("CLIENT", "ID").Int
	p.seat(victim, 1)
	killer := p.client()
	killer.Want("CLIENT KILL ID "+strconv.FormatInt(id, 10), "1")
	_, _ = victim.Write([]byte("SET late 1\r\n")) // it may be closed already
	victim.WantClosed()
	killer.Want("EXISTS late", "0")
}

func TestEveryGuestGetsItsOwnReplies(t *testing.T) {
	p := start(t, newStore(t), resp.Options{})
	const clients, each = 20, 200
	var group sync.WaitGroup
	for i := range clients {
		name := []string{"main", "other"}[i%2]
		c, key := resptest.Dial(t, p.addr, name, name+writerToken), "k"+strconv.Itoa(i)
		group.Go(func() {
			for n := 1; n <= each; n++ {
				c.Want("INCR "+key+"\nECHO "+key, strconv.Itoa(n), `"`+key+`"`)
				if c.Do("INCR", "all"); n%(10+i) == 0 {
					c.Want("WATCH "+key, ok) // which a loop cannot serve
				}
			}
		})
	}
	group.Wait()
	p.client().Want("GET all", `"`+strconv.Itoa(clients/2*each)+`"`)
}

func TestGuestOutlastsAShortageOfDescriptors(t *testing.T) {
	p := start(t, newStore(t), resp.Options{})
	c := p.client()
	p.seat(c, 1)
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: usual.Max}))
	c.SendRaw("INCR n\nWATCH n\n")
	time.Sleep(50 * time.Millisecond)
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
	c.Want("", "1", ok)
}
