package engine

import (
	"slices"
	"strings"
)

func init() {
	register("server", []Command{
		{Name: "command", Arity: -1, Run: cmdCommandInfo, Differs: "Flags, categories and key specifications are as coarse as Cistern's own table."},
		{Name: "command|info", Arity: -2, Run: cmdCommandInfo},
		{Name: "command|count", Arity: 2, Run: cmdCommandCount},
		{Name: "command|list", Arity: -2, Run: cmdCommandList},
		{Name: "command|docs", Arity: -2, Run: cmdCommandDocs, Differs: "It gives each command's group and how it differs, but not its arguments."},
		{Name: "command|getkeys", Arity: -3, Run: cmdCommandGetKeys},
		{Name: "command|help", Arity: 2, Run: cmdListSubcommands},
	})
}

func topLevelCommands() []*Command {
	return slices.DeleteFunc(slices.Clone(commands), func(cmd *Command) bool { return strings.Contains(cmd.Name, "|") })
}

// maxDescribed bounds the arguments of COMMAND INFO and DOCS.
const maxDescribed = 4096

// described returns the command or subcommand, or nil, for each name after a
// subcommand of COMMAND. With no name it returns every top-level command.
func described(args []string) []*Command {
	if len(args) <= 2 {
		return topLevelCommands()
	}
	if len(args) > maxDescribed {
		fail(Errorf("ERR more than the limit of %d commands were named", maxDescribed))
	}
	found := make([]*Command, len(args)-2)
	for i, name := range args[2:] {
		if j := slices.IndexFunc(commands, func(cmd *Command) bool { return is(name, cmd.Name) }); j >= 0 {
			found[i] = commands[j]
		}
	}
	return found
}

// COMMAND, and COMMAND INFO [name ...]
func cmdCommandInfo(_ *Call, args []string) Reply { return describeAll(described(args)) }

func describeAll(cmds []*Command) Reply {
	items := make([]Reply, len(cmds))
	for i, cmd := range cmds {
		if cmd != nil {
			items[i] = cmd.describe()
		}
	}
	return Array(items...)
}

func (cmd *Command) describe() Reply {
	keys, specs := cmd.Keys, []Reply(nil)
	if keys.Step != 0 {
		last := keys.Last
		if last >= 0 {
			last -= keys.First
		}
		specs = append(specs, Map(
			Bulk("flags"), statusSet(cmd.access()),
			Bulk("begin_search"), Map(Bulk("type"), Bulk("index"), Bulk("spec"), Map(Bulk("index"), Int(keys.First))),
			Bulk("find_keys"), Map(Bulk("type"), Bulk("range"), Bulk("spec"),
				Map(Bulk("lastkey"), Int(last), Bulk("keystep"), Int(keys.Step), Bulk("limit"), Int(0))),
		))
	}
	return Array(Bulk(cmd.Name), Int(cmd.Arity), statusSet(cmd.flagNames()), Int(keys.First), Int(keys.Last), Int(keys.Step),
		statusSet(cmd.categories()), statusSet(nil), Reply{Kind: KindSet, Items: specs}, describeAll(cmd.Subcommands))
}

func statusSet(names []string) Reply {
	set := Reply{Kind: KindSet}
	for _, name := range names {
		set.Items = append(set.Items, Status(name))
	}
	return set
}

// writes and reads say what a command does to users' keys.
func (cmd *Command) writes() bool { return cmd.Flags&Write != 0 && cmd.Group != "pubsub" }

func (cmd *Command) reads() bool {
	return cmd.Flags&(Write|Scripted|Connection) == 0 && (cmd.Keys.Step != 0 || cmd.FindKeys != nil || cmd.Flags&Enumerates != 0)
}

func (cmd *Command) access() []string {
	if cmd.writes() {
		return []string{"RW"}
	}
	return []string{"RO"}
}

func (cmd *Command) flagNames() (names []string) {
	add := func(name string, has bool) {
		if has {
			names = append(names, name)
		}
	}
	add("write", cmd.writes())
	add("readonly", cmd.reads())
	add("denyoom", cmd.Flags&Grows != 0)
	add("pubsub", cmd.Group == "pubsub")
	add("noscript", cmd.Flags&NoScript != 0)
	add("blocking", cmd.Flags&Blocking != 0)
	add("movablekeys", cmd.FindKeys != nil)
	return names
}

func (cmd *Command) categories() (names []string) {
	switch {
	case cmd.writes():
		names = append(names, "@write")
	case cmd.reads():
		names = append(names, "@read")
	}
	switch cmd.Group {
	case "server", "cluster":
	case "generic":
		names = append(names, "@keyspace")
	case "transactions":
		names = append(names, "@transaction")
	default:
		names = append(names, "@"+strings.ReplaceAll(cmd.Group, "-", ""))
	}
	if cmd.Flags&Blocking != 0 {
		names = append(names, "@blocking")
	}
	return names
}

// COMMAND COUNT
func cmdCommandCount(*Call, []string) Reply { return Int(len(topLevelCommands())) }

// COMMAND LIST [FILTERBY MODULE name | ACLCAT category | PATTERN pattern]
func cmdCommandList(c *Call, args []string) Reply {
	keep := func(*Command) bool { return true }
	if len(args) > 2 {
		require(len(args) == 5 && is(args[2], "filterby"), errSyntax)
		switch value := lower(args[4]); lower(args[3]) {
		case "module":
			return Array()
		case "aclcat":
			keep = func(cmd *Command) bool { return slices.Contains(cmd.categories(), "@"+value) }
		case "pattern":
			matches := c.globArg(value)
			keep = func(cmd *Command) bool { return matches(cmd.Name) }
		default:
			return errSyntax
		}
	}
	names := c.list(0)
	for _, cmd := range commands {
		if keep(cmd) {
			names.bulk(cmd.Name)
		}
	}
	return names.array()
}

// COMMAND DOCS [name ...]
func cmdCommandDocs(_ *Call, args []string) Reply { return documentAll(described(args)) }

func documentAll(cmds []*Command) Reply {
	var docs []Reply
	for _, cmd := range cmds {
		if cmd == nil {
			continue
		}
		fields := []Reply{Bulk("summary"), Bulk(strings.TrimSpace("As in Redis. " + cmd.Differs)), Bulk("group"), Bulk(cmd.Group)}
		if len(cmd.Subcommands) > 0 {
			fields = append(fields, Bulk("subcommands"), documentAll(cmd.Subcommands))
		}
		docs = append(docs, Bulk(cmd.Name), Map(fields...))
	}
	return Map(docs...)
}

// COMMAND GETKEYS command [argument ...]
func cmdCommandGetKeys(c *Call, args []string) Reply {
	cmd, why := Resolve(args[2:])
	switch {
	case cmd == nil && !isArityError(why):
		return Error("ERR Invalid command specified")
	case cmd == nil:
		return Error("ERR Invalid number of arguments specified for command")
	case cmd.Keys.Step == 0 && cmd.FindKeys == nil:
		return Error("ERR The command has no key arguments")
	}
	keys := c.list(0)
	for _, key := range cmd.KeysOf(args[2:]) {
		keys.bulk(key)
	}
	if len(keys.items) == 0 && cmd.Group != "scripting" {
		return Error("ERR Invalid arguments specified for command")
	}
	return keys.array()
}
