//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cistern/internal/localtest"
	"cistern/internal/testenv"
)

const (
	httpConnections = 50
	pipelineLength  = 100
	httpPairs       = 3 // of turns
)

// site is an HTTP server, and the processes that work for it.
type site struct {
	url, token string
	pids       []int
}

func (l local) site() site { return site{l.URL, l.Token, []int{l.pid}} }

func overHTTP(r *run) {
	cistern, redis := r.startLocal(localtest.Options{}), r.startDurableRedis()
	sites := []site{cistern.site(), r.startWebdis(redis), r.startBareHTTP()}
	value := strings.Repeat("v", 100)
	for side, s := range []server{cistern.server, redis} {
		r.ask(s, "SET", "key", value)
		if body := r.fetch(sites[side], "/GET/key", ""); !strings.Contains(string(body), value) {
			r.Fatalf("GET over HTTP: %s", body)
		}
	}
	// counted checks a counter against wrk, which does not count the requests that it leaves in flight.
	counted := func(s server, key string, e effort, each float64) {
		n, err := strconv.ParseFloat(r.ask(s, "GET", key).Str, 64)
		r.must(err)
		if n < e.operations || n > e.operations+2*httpPairs*httpConnections*each {
			r.Fatalf("%s is %v after %v increments", key, n, e.operations)
		}
	}
	for _, test := range []struct{ name, key string }{{"GET", "key"}, {"INCR", "counter"}} {
		commands := make([][]string, pipelineLength)
		for i := range commands {
			commands[i] = []string{test.name, test.key}
		}
		if test.name == "INCR" {
			for _, command := range commands {
				command[1] = "piped"
			}
		}
		pipeline := r.encode(commands)
		efforts := inTurn(len(sites)+1, httpPairs, func(side int) effort {
			if side < len(sites) {
				return r.wrk(sites[side], "/"+test.name+"/"+test.key, "", r.seconds(1))
			}
			e := r.wrk(sites[0], "/pipeline", pipeline, r.seconds(1))
			e.operations *= pipelineLength
			return e
		})
		ours, webdis, bare, piped := efforts[0], efforts[1], efforts[2], efforts[3]
		if test.name == "INCR" {
			counted(cistern.server, "counter", ours, 1)
			counted(redis, "counter", webdis, 1)
			counted(cistern.server, "piped", piped, pipelineLength)
		}
		r.results(r.fetch(sites[0], "/pipeline", pipeline), pipelineLength)
		r.add(rates(test.name+", beside Webdis", ours, webdis, ratioAtLeast(1.2)))
		r.add(rates(test.name+", beside bare net/http", ours, bare, ratioAtLeast(0.9).asGoal()))
		r.add(rates(test.name+" in /pipeline of 100, commands, beside Webdis", piped, webdis, ratioAtLeast(10).withGoal(ratioAtLeast(20))))
	}
	r.note("%s", durable)
	r.note("The load is wrk's, on %d connections and one key. Webdis takes one command a request, and its CPU time includes Redis's.", httpConnections)
}

func (r *run) startWebdis(redis server) site {
	addr, dir := testenv.FreeAddr(r), r.TempDir()
	host, port := r.hostPort(addr)
	redisHost, redisPort := r.hostPort(redis.addr)
	config := filepath.Join(dir, "webdis.json")
	r.must(os.WriteFile(config, []byte(r.encode(map[string]any{
		"redis_host": redisHost, "redis_port": redisPort, "http_host": host, "http_port": port,
		"threads": 2, "daemonize": false, "verbosity": 0, "logfile": filepath.Join(dir, "log"),
	})), 0o600))
	cmd := r.command(testenv.Tool(r, "webdis"), config)
	testenv.Serve(r, cmd, addr)
	r.sleep(200 * time.Millisecond) // it listens before it has connected to Redis
	return site{url: "http://" + addr, pids: []int{cmd.Process.Pid, redis.pid}}
}

func (r *run) startBareHTTP() site {
	addr := testenv.FreeAddr(r)
	cmd := r.command(r.build("bench/peers/barehttp"), addr)
	testenv.Serve(r, cmd, addr)
	return site{url: "http://" + addr, token: localtest.Token, pids: []int{cmd.Process.Pid}}
}

// wrk repeats a request, which is a POST if it has a body, for a whole number of seconds.
func (r *run) wrk(s site, path, body string, length time.Duration) effort {
	args := []string{"-t1", "-c" + strconv.Itoa(httpConnections), "--timeout", "30s", fmt.Sprintf("-d%.0fs", max(length.Seconds(), 1))}
	if s.token != "" {
		args = append(args, "-H", "Authorization: Bearer "+s.token)
	}
	if body != "" {
		script := filepath.Join(r.TempDir(), "post.lua")
		r.must(os.WriteFile(script, fmt.Appendf(nil, "wrk.method = 'POST'\nwrk.body = [====[%s]====]\n", body), 0o600))
		args = append(args, "-s", script)
	}
	return r.watch(s.pids, func() float64 {
		out := r.output(r.command(testenv.Tool(r, "wrk"), append(args, s.url+path)...))
		if strings.Contains(out, "Non-2xx") || strings.Contains(out, "Socket errors") {
			r.Fatalf("requests to %s failed:\n%s", path, out)
		}
		return r.scan(out, `(\d+) requests in`)
	})
}

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// fetch sends one request, which must be answered 200.
func (r *run) fetch(s site, path, body string) []byte {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(r.ctx, method, s.url+path, strings.NewReader(body))
	r.must(err)
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := httpClient.Do(req)
	r.must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	r.must(err)
	if response.StatusCode != http.StatusOK {
		r.Fatalf("%s: %s: %.200s", path, response.Status, reply)
	}
	return reply
}
