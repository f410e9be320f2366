//go:build linux

package main

import (
	"crypto/sha1"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cistern/internal/localtest"
	"cistern/internal/resp/respwire"
)

// family is some data with n elements, and uses of it that leave it at that size.
//
// A use is one command, or a pair with "; " between. In it, $i is the index of a random
// element, and $key, $member and $bit are that element's. $j is another index, $value
// and $place are new ones, and $new is a member that is not there.
type family struct {
	name string
	data func(n int) dataSet
	uses []string
}

var commandFamilies = []family{
	{"keys", sessions, []string{"GET $key", "SET $key $value", "MGET $key $key $key $key", "EXPIRE $key 3600; TTL $key", "DEL $key; SET $key $value", "INCR n:$i"}},
	{"bytes of a bitmap", bitmap, []string{"GETBIT bitmap $bit", "SETBIT bitmap $bit 0; SETBIT bitmap $bit 1", "GETRANGE bitmap $i $i", "BITCOUNT bitmap"}},
	{"fields", hash, []string{"HGET hash $member", "HSET hash $member $j", "HINCRBY hash $member 1"}},
	{"list items", list, []string{"LRANGE list 0 9", "LINDEX list $i", "RPUSH list $member; LPOP list"}},
	{"set members", set, []string{"SISMEMBER set $member", "SADD set $new; SREM set $new"}},
	{"sorted members", sortedSet, []string{"ZSCORE zset $member", "ZRANK zset $member", "ZRANGE zset 0 9 REV WITHSCORES", "ZINCRBY zset $j $member"}},
	{"places", places, []string{"GEOSEARCH geo FROMMEMBER $member BYRADIUS 5 km ASC COUNT 10", "GEOADD geo $place $member"}},
	{"counted members", func(n int) dataSet { return collection(n, "PFADD", "hll", justMember) }, []string{"PFCOUNT hll", "PFADD hll $member"}},
	{"stream entries", stream, []string{"XRANGE stream $i + COUNT 10", "XADD stream MAXLEN $n * job $member"}},
	{"rate limits", rateLimits, []string{"EVALSHA $limiter 2 rate:$i:2 rate:$i:1 1000000000 1700000030000 60000 1"}},
	{"channels", func(int) dataSet { return dataSet{} }, []string{"PUBLISH channel:$i $member"}},
}

// limiter makes the calls of a sliding-window rate limiter, such as @upstash/ratelimit's.
const limiter = `
local limit, now, window, cost = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local current = tonumber(redis.call("GET", KEYS[1]) or 0)
local carried = math.floor((1 - now % window / window) * tonumber(redis.call("GET", KEYS[2]) or 0))
if carried + current >= limit then
  return {-1, limit}
end
current = redis.call("INCRBY", KEYS[1], cost)
if current == cost then
  redis.call("PEXPIRE", KEYS[1], 2 * window + 1000)
end
return {limit - carried - current, limit}`

var limiterHash = fmt.Sprintf("%x", sha1.Sum([]byte(limiter)))

func rateLimits(n int) dataSet {
	return dataSet{n, func(i int) []string { return []string{"SET", fmt.Sprintf("rate:%d:1", i), "7", "EX", "3600"} }}
}

// place spreads a million points over ten degrees each way.
func place(i int) []string {
	return []string{fmt.Sprintf("%.5f", float64(pick(2*i, million))/1e5), fmt.Sprintf("%.5f", 40+float64(pick(2*i+1, million))/1e5)}
}

func places(n int) dataSet {
	return collection(n, "GEOADD", "geo", func(i int) []string { return append(place(i), member(i)) })
}

func stream(n int) dataSet {
	return dataSet{n, func(i int) []string { return []string{"XADD", "stream", strconv.Itoa(i+1) + "-0", "job", member(i)} }}
}

// expand returns the commands of a use on n elements.
func expand(use string, n int) func(int) []string {
	one := func(template string) func(int) []string {
		words := strings.Fields(template)
		return func(turn int) (args []string) {
			for k, word := range words {
				i := pick(turn, n)
				if word == "$key" && words[k-1] == word { // keys in a row differ
					i = pick(turn+k<<32, n)
				}
				switch word {
				case "$place":
					args = append(args, place(n+turn)...)
					continue
				case "$key":
					word = sessionKey(i)
				case "$value":
					word = sessionValue(turn)
				case "$member":
					word = member(i)
				case "$new":
					word = member(n + turn)
				case "$bit":
					word = strconv.Itoa(bit(i))
				case "$j":
					word = strconv.Itoa(pick(turn+1<<36, n))
				case "$n":
					word = strconv.Itoa(n)
				case "$limiter":
					word = limiterHash
				}
				args = append(args, strings.ReplaceAll(word, "$i", strconv.Itoa(i)))
			}
			return args
		}
	}
	if first, second, isPair := strings.Cut(use, "; "); isPair {
		return alternate(one(first), one(second))
	}
	return one(use)
}

// label names a use by its commands.
func label(use string) string {
	var names []string
	for command := range strings.SplitSeq(use, "; ") {
		names = append(names, strings.Fields(command)[0])
	}
	return strings.Join(slices.Compact(names), " and ")
}

func families(r *run) {
	worst := math.Inf(1)
	for _, f := range commandFamilies {
		for _, n := range []int{10, r.size(million)} {
			r.part(func(r *run) { worst = min(worst, f.measure(r, n)) })
		}
	}
	r.part(documents)
	r.add(row{work: "The worst ratio", unit: number, ours: worst, target: atLeast(0.5).withGoal(atLeast(1))})
	r.note("%s Rates are of commands, from 16 connections with pipelines of 16.", durable)
	r.note("Before the timing, both servers gave the same replies to each use. EVALSHA runs a sliding-window rate limiter. JSON has no peer, since redis-server comes without it.")
}

// busy is the traffic of one turn at a use.
func (r *run) busy(command func([]byte, int) []byte, first int) traffic {
	return traffic{connections: 16, depth: 16, first: first, length: r.seconds(0.4), command: command}
}

// measure returns the worst ratio.
func (f family) measure(r *run, n int) float64 {
	pair := r.startPair()
	r.each(len(pair), func(side int) {
		r.ask(pair[side], "SCRIPT", "LOAD", limiter)
		if d := f.data(n); d.commands > 0 {
			r.fill(pair[side], d)
		}
	})
	for _, use := range f.uses {
		r.compare(pair, expand(use, n))
	}
	worst := math.Inf(1)
	for _, use := range f.uses {
		command := prepared(2*min(r.size(million), 1000*n), expand(use, n))
		var next [2]int
		efforts := inTurn(2, 2, func(side int) effort {
			e := r.drive(pair[side], r.busy(command, next[side]))
			next[side] += int(e.operations)
			return e
		})
		r.add(rates(fmt.Sprintf("%s, %s %s", label(use), count(n), f.name), efforts[0], efforts[1], ratioAtLeast(0.5).withGoal(ratioAtLeast(1))))
		worst = min(worst, efforts[0].rate()/efforts[1].rate())
	}
	return worst
}

// compare requires equal replies, but for those that tell the time.
func (r *run) compare(pair [2]server, command func(int) []string) {
	for i := range 10 {
		args := command(i)
		ours, peer := r.ask(pair[0], args...), r.ask(pair[1], args...)
		if args[0] != "XADD" && args[0] != "TTL" {
			r.expect(fmt.Sprint(args), string(respwire.Append(nil, &ours, false)), string(respwire.Append(nil, &peer, false)))
		}
	}
}

func documents(r *run) {
	s := r.startLocal(localtest.Options{}).server
	for _, n := range []int{10, r.size(million)} {
		r.ask(s, "JSON.SET", "doc", "$", "["+strings.Repeat("0,", n-1)+"0]")
		for _, use := range []string{"JSON.GET doc $[$i]", "JSON.NUMINCRBY doc $[$i] 1"} {
			t := r.busy(prepared(10_000, expand(use, n)), 0)
			if n > 10 {
				t.connections, t.depth = 1, 1 // a command's time may follow the document's size
			}
			e := r.drive(s, t)
			r.add(row{work: fmt.Sprintf("%s, %s numbers", label(use), count(n)), unit: perSecond, ours: e.rate(),
				detail: fmt.Sprintf("CPU each: %s; %d commands in flight", micros(e.cpuEach()), t.connections*t.depth)})
		}
	}
}
