//go:build linux

package main

import (
	"cmp"
	"net"
	"strconv"

	"cistern/internal/localtest"
	"cistern/internal/testenv"
)

// server is a process that speaks the Redis protocol.
type server struct {
	addr string
	pid  int
}

// local is a running cmd/local.
type local struct {
	server
	*localtest.Process
}

const durable = "Cistern is cmd/local on a directory, and Redis has `appendfsync always`: both answer a write after fsync."

// startLocal runs cmd/local, on a new directory unless o names a store.
func (r *run) startLocal(o localtest.Options) local {
	o.Store = cmp.Or(o.Store, r.TempDir())
	o.Args = append(o.Args, "--no-auth")
	o.Env = append(o.Env, "AWS_EC2_METADATA_DISABLED=true")
	p := localtest.Start(r, o)
	return local{server{addr: p.RESP, pid: p.Pid}, p}
}

func (r *run) startRedis(args ...string) server {
	s := server{addr: testenv.Redis(r, args...)}
	s.pid = int(r.scan(r.ask(s, "INFO", "server").Str, `process_id:(\d+)`))
	return s
}

func (r *run) startDurableRedis() server {
	return r.startRedis("--appendonly", "yes", "--appendfsync", "always")
}

// startPair returns an empty Cistern and an empty Redis that are equally durable.
func (r *run) startPair() [2]server { return [2]server{r.startSide(0), r.startSide(1)} }

// startSide returns one of a pair.
func (r *run) startSide(side int) server {
	if side == 0 {
		return r.startLocal(localtest.Options{}).server
	}
	return r.startDurableRedis()
}

func (r *run) hostPort(addr string) (string, int) {
	host, port, err := net.SplitHostPort(addr)
	r.must(err)
	n, err := strconv.Atoi(port)
	r.must(err)
	return host, n
}

// redisTool returns the arguments that send redis-cli or redis-benchmark to s.
func (r *run) redisTool(s server) []string {
	host, port := r.hostPort(s.addr)
	return []string{"-h", host, "-p", strconv.Itoa(port)}
}
