package engine

import (
	"slices"

	"cistern/snapshot/record"
)

func init() {
	register("stream", []Command{
		{Name: "xgroup", Arity: -2},
		{Name: "xgroup|create", Arity: -5, Flags: Write | Grows, Keys: secondKey, Run: cmdXGroupCreate},
		{Name: "xgroup|setid", Arity: -5, Flags: Write, Keys: secondKey, Run: cmdXGroupSetID},
		{Name: "xgroup|destroy", Arity: 4, Flags: Write, Keys: secondKey, Run: cmdXGroupDestroy},
		{Name: "xgroup|createconsumer", Arity: 5, Flags: Write | Grows, Keys: secondKey, Run: cmdXGroupCreateConsumer},
		{Name: "xgroup|delconsumer", Arity: 5, Flags: Write, Keys: secondKey, Run: cmdXGroupDelConsumer},
		{Name: "xgroup|help", Arity: 2, Differs: ownHelp, Run: helpLines(
			"XGROUP CREATE <key> <group> <id|$> [MKSTREAM] [ENTRIESREAD <count>]: add a group that reads on from an ID.",
			"XGROUP CREATECONSUMER <key> <group> <consumer>: add a consumer to a group.",
			"XGROUP DELCONSUMER <key> <group> <consumer>: drop a consumer and its pending entries.",
			"XGROUP DESTROY <key> <group>: drop a group.",
			"XGROUP SETID <key> <group> <id|$> [ENTRIESREAD <count>]: make a group read on from an ID.")},
	})
}

var errGroupNeedsKey = Error("ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")

func errNoKeyOrGroup(key, name string) Reply {
	return Errorf("NOGROUP No such key '%s' or consumer group '%s'", clip(key, len(key)), clip(name, len(name)))
}

// existingGroup returns a group, for a subcommand that needs it.
func (s *stream) existingGroup(name string) group {
	require(s.Exists(), errGroupNeedsKey)
	g, found := s.group(name)
	if !found {
		fail(Errorf("NOGROUP No such consumer group '%s' for key name '%s'", clip(name, len(name)), clip(s.Key(), MaxKey)))
	}
	return g
}

// groupOptions reads what follows the ID of XGROUP CREATE or SETID.
func groupOptions(args []string, creating bool) (read int64, makeStream bool) {
	read = unknown
	for rest := args[5:]; len(rest) > 0; rest = rest[1:] {
		switch {
		case is(rest[0], "mkstream") && creating:
			makeStream = true
		case is(rest[0], "entriesread") && len(rest) > 1:
			read, rest = intArg(rest[1]), rest[1:]
			require(read >= unknown, Error("ERR value for ENTRIESREAD must be positive or -1"))
		default:
			fail(errSubcommandSyntax(args))
		}
	}
	return read, makeStream
}

// XGROUP CREATE key group id|$ [MKSTREAM] [ENTRIESREAD entries-read]
func cmdXGroupCreate(c *Call, args []string) Reply {
	read, makeStream := groupOptions(args, true)
	s := c.stream(args[2])
	require(s.Exists() || makeStream, errGroupNeedsKey)
	if len(args) > 8 {
		return errSubcommandSyntax(args)
	}
	g := group{s: &s, name: args[3], last: s.last, read: min(read, s.added)}
	if args[4] != "$" {
		g.last = idArg(args[4])
	}
	if _, found := s.group(g.name); found {
		return Error("BUSYGROUP Consumer Group name already exists")
	}
	c.create(s.Entry, record.Stream)
	g.number = s.newNumber()
	g.save()
	c.notify(notifyStream, "xgroup-create", args[2])
	return OK
}

// XGROUP SETID key group id|$ [ENTRIESREAD entries-read]
func cmdXGroupSetID(c *Call, args []string) Reply {
	read, _ := groupOptions(args, false)
	s := c.stream(args[2])
	g := s.existingGroup(args[3])
	if len(args) > 7 {
		return errSubcommandSyntax(args)
	}
	if g.last, g.read = s.last, min(read, s.added); args[4] != "$" {
		g.last = boundArg(args[4], 0)
	}
	g.save()
	c.notify(notifyStream, "xgroup-setid", args[2])
	return OK
}

// XGROUP DESTROY key group
func cmdXGroupDestroy(c *Call, args []string) Reply {
	s := c.stream(args[2])
	require(s.Exists(), errGroupNeedsKey)
	g, found := s.group(args[3])
	if !found {
		return Int(0)
	}
	for _, who := range g.allConsumers() {
		s.pending().Delete(numberRange(s.pending(), who.number))
	}
	s.pending().Delete(numberRange(s.pending(), g.number))
	s.consumers().Delete(numberRange(s.consumers(), g.number))
	s.groups().Remove(g.name)
	c.notify(notifyStream, "xgroup-destroy", args[2])
	return Int(1)
}

// XGROUP CREATECONSUMER key group consumer
func cmdXGroupCreateConsumer(c *Call, args []string) Reply {
	s := c.stream(args[2])
	g := s.existingGroup(args[3])
	_, created := c.join(&g, args[4])
	return Flag(created)
}

// XGROUP DELCONSUMER key group consumer
func cmdXGroupDelConsumer(c *Call, args []string) Reply {
	s := c.stream(args[2])
	g := s.existingGroup(args[3])
	who, found := g.consumer(args[4])
	if !found {
		return Int(0)
	}
	from, to := numberRange(s.pending(), who.number)
	ids := s.pendingIDs(from, to)
	s.pending().Delete(from, to)
	for part := range slices.Chunk(ids, fetchTogether) {
		c.fetchKeys(s.pending(), len(part), func(i int) string { return pendingKey(g.number, part[i]) })
		for _, id := range part {
			s.pending().Remove(pendingKey(g.number, id))
		}
	}
	s.consumers().Remove(numberKey(g.number, who.name))
	c.notify(notifyStream, "xgroup-delconsumer", args[2])
	return Int(len(ids))
}
