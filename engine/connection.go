package engine

import "strings"

// frontOnly marks a command that means nothing without a connection.
const frontOnly = Connection | NoScript

// A Connection command with a Run answers over HTTP and in scripts too, with
// what can be said without a connection.
func init() {
	const thisProcess = "It sees the tenant's connections to this process only."
	register("transactions", []Command{
		{Name: "multi", Arity: 1, Flags: frontOnly, Differs: "Subscribing, unsubscribing and `CLIENT REPLY` cannot be queued."},
		{Name: "exec", Arity: 1, Flags: frontOnly},
		{Name: "discard", Arity: 1, Flags: frontOnly},
		{Name: "watch", Arity: -2, Flags: frontOnly, Keys: allKeys,
			Differs: "`FLUSHALL` and `FLUSHDB` abort the transaction even if no watched key existed."},
		{Name: "unwatch", Arity: 1, Flags: frontOnly},
	})
	register("connection", []Command{
		{Name: "auth", Arity: -2, Flags: frontOnly, Differs: "The user name is a tenant and the password is its token."},
		{Name: "hello", Arity: -1, Flags: frontOnly},
		{Name: "quit", Arity: -1, Flags: frontOnly},
		{Name: "reset", Arity: 1, Flags: frontOnly},
		{Name: "client", Arity: -2},
		{Name: "client|getname", Arity: 2, Flags: frontOnly},
		{Name: "client|setname", Arity: 3, Flags: frontOnly},
		{Name: "client|setinfo", Arity: 4, Flags: frontOnly, Run: cmdAccept},
		{Name: "client|id", Arity: 2, Flags: frontOnly},
		{Name: "client|info", Arity: 2, Flags: frontOnly},
		{Name: "client|list", Arity: -2, Flags: frontOnly, Differs: thisProcess},
		{Name: "client|kill", Arity: -3, Flags: frontOnly, Differs: thisProcess},
		{Name: "client|unblock", Arity: -3, Flags: frontOnly, Differs: thisProcess},
		{Name: "client|reply", Arity: 3, Flags: frontOnly},
		{Name: "client|no-evict", Arity: 3, Flags: frontOnly, Differs: "It has no effect."},
		{Name: "client|no-touch", Arity: 3, Flags: frontOnly, Differs: "It has no effect: reads never touch a key."},
		{Name: "client|help", Arity: 2, Run: cmdListSubcommands},
	})
	const noReplicas = "It answers at once: there are no replicas, and every write is durable before its reply."
	register("server", []Command{
		{Name: "wait", Arity: 3, Run: cmdWait, Differs: noReplicas},
		{Name: "waitaof", Arity: 4, Run: cmdWaitAOF, Differs: noReplicas},
		{Name: "role", Arity: 1, Flags: NoScript, Run: cmdRole},
		{Name: "acl", Arity: -2},
		{Name: "acl|whoami", Arity: 2, Flags: frontOnly, Differs: "It gives the tenant's name."},
		{Name: "acl|help", Arity: 2, Run: cmdListSubcommands},
	})
}

// CLIENT SETINFO attribute value, where there is no connection to describe
func cmdAccept(*Call, []string) Reply { return OK }

// WAIT replicas timeout
func cmdWait(_ *Call, args []string) Reply {
	intArg(args[1])
	millisTimeoutArg(args[2])
	return Int(0)
}

// WAITAOF local replicas timeout
func cmdWaitAOF(_ *Call, args []string) Reply {
	require(uint64(intArg(args[1])) <= 1, Error("ERR value is out of range, value must between 0 and 1"))
	atLeast(args[2], 0, errNotPositive)
	millisTimeoutArg(args[3])
	return Array(Int(1), Int(0))
}

// ROLE
func cmdRole(*Call, []string) Reply { return Array(Bulk("master"), Int(0), Array()) }

// The HELP of a container, from the table
func cmdListSubcommands(_ *Call, args []string) Reply {
	container := Named(args[0])
	lines := []Reply{Status(strings.ToUpper(container.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")}
	for _, sub := range container.Subcommands {
		lines = append(lines, Status(strings.ToUpper(sub.Name[len(container.Name)+1:])))
	}
	return Array(lines...)
}
