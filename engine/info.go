package engine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func init() {
	register("server", []Command{
		{Name: "info", Arity: -1, Flags: Connection, Run: cmdInfo,
			Differs: "Memory is the tenant's logical size. Clients and statistics are those of the tenant's connections to one process, and are left out over HTTP."},
		{Name: "config", Arity: -2},
		{Name: "config|get", Arity: -3, Flags: NoScript, Run: cmdConfigGet, Differs: "It knows the few parameters that describe a tenant."},
		{Name: "config|set", Arity: -4, Flags: frontOnly, Differs: "Only notify-keyspace-events can be set, for the whole tenant."},
		{Name: "config|resetstat", Arity: 2, Flags: frontOnly},
		{Name: "config|help", Arity: 2, Run: cmdListSubcommands},
	})
}

// InfoWants reports whether the arguments of INFO ask for a section, named in lower case.
func InfoWants(args []string, section string) bool {
	usual := section != "commandstats"
	return len(args) == 1 && usual || slices.ContainsFunc(args[1:], func(arg string) bool {
		return is(arg, section) || is(arg, "all") || is(arg, "everything") || usual && is(arg, "default")
	})
}

// INFO [section ...]
func cmdInfo(c *Call, args []string) Reply {
	totals := c.db.Totals()
	var databases []string
	if totals.Keys > 0 {
		databases = append(databases, fmt.Sprintf("db0:keys=%d,expires=%d,avg_ttl=0", totals.Keys, totals.Expiring))
	}
	var sections []string
	section := func(title string, lines ...string) {
		if InfoWants(args, lower(title)) {
			sections = append(sections, strings.Join(append([]string{"# " + title}, lines...), "\r\n")+"\r\n")
		}
	}
	section("Server", "redis_version:"+RedisVersion, "server_name:cistern", "redis_mode:standalone", "arch_bits:64",
		fmt.Sprint("server_time_usec:", 1000*c.Now))
	section("Memory", fmt.Sprint("used_memory:", totals.Used()), "used_memory_human:"+humanBytes(totals.Used()),
		fmt.Sprint("maxmemory:", c.Quota), "maxmemory_human:"+humanBytes(c.Quota), "maxmemory_policy:"+c.policy())
	section("Persistence", "loading:0", "async_loading:0", "rdb_changes_since_last_save:0", "rdb_bgsave_in_progress:0",
		"aof_enabled:0", "aof_rewrite_in_progress:0")
	section("Replication", "role:master", "connected_slaves:0")
	section("Cluster", "cluster_enabled:0")
	section("Keyspace", databases...)
	return Reply{Kind: KindVerbatim, Str: strings.Join(sections, "\r\n")}
}

// humanBytes writes a size in INFO's notation.
func humanBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprint(n, "B")
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.2f%c", size, units[0])
}

// policy returns Redis's name for the policy that is nearest to the tenant's.
func (c *Call) policy() string {
	switch c.Eviction {
	case EvictOldest:
		return "allkeys-lru"
	case EvictExpiring:
		return "volatile-ttl"
	}
	return "noeviction"
}

// CONFIG GET pattern [pattern ...]
func cmdConfigGet(c *Call, args []string) Reply {
	parameters := [][2]string{
		{"appendfsync", "always"},
		{"appendonly", "no"},
		{"cluster-enabled", "no"},
		{"databases", "1"},
		{"maxmemory", strconv.FormatInt(c.Quota, 10)},
		{"maxmemory-policy", c.policy()},
		{"notify-keyspace-events", c.Notify.String()},
		{"proto-max-bulk-len", strconv.Itoa(MaxString)},
		{"save", ""},
		{"stream-idmp-duration", strconv.Itoa(defaultReceiptSeconds)},
		{"stream-idmp-maxsize", strconv.Itoa(defaultReceiptsEach)},
		{"timeout", "0"},
	}
	var found []Reply
	for _, pattern := range args[2:] {
		wanted := c.globArg(lower(pattern))
		parameters = slices.DeleteFunc(parameters, func(p [2]string) bool {
			matches := wanted(p[0])
			if matches {
				found = append(found, Bulk(p[0]), Bulk(p[1]))
			}
			return matches
		})
	}
	return Map(found...)
}
