package resp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"cistern/engine"
	"cistern/internal/tenant"
	"cistern/snapshot"
)

// INFO [section ...]
func (c *conn) info(args []string) engine.Reply {
	b := tenant.Batch{Batch: engine.Batch{Commands: [][]string{args}}}
	if err := c.do(context.Background(), &b); err != nil {
		return failure(err)
	}
	return c.extendInfo(args, b.Replies[0])
}

// extendInfo adds this process's part to what the engine says of the tenant.
func (c *conn) extendInfo(args []string, ofTenant engine.Reply) engine.Reply {
	if ofTenant.Kind == engine.KindError {
		return ofTenant
	}
	const serverTitle = "# Server\r\n"
	_, port, _ := net.SplitHostPort(c.link.socket.LocalAddr().String())
	uptime := int64(time.Since(c.server.started).Seconds())
	text := ofTenant.Str
	if rest, ok := strings.CutPrefix(text, serverTitle); ok {
		text = fmt.Sprintf("%stcp_port:%s\r\nuptime_in_seconds:%d\r\nuptime_in_days:%d\r\n%s", serverTitle, port, uptime, uptime/86400, rest)
	}
	h := c.home
	h.mu.Lock()
	defer h.mu.Unlock()
	h.update(c, time.Now())
	for _, section := range []struct {
		title string
		lines func() []string
	}{
		{"Clients", func() []string { return h.clientLines(c.server.options.Limits.Connections) }},
		{"Stats", h.totalLines}, {"Commandstats", h.commandLines}, {"Errorstats", h.errorLines},
	} {
		if engine.InfoWants(args, strings.ToLower(section.title)) {
			if text != "" {
				text += "\r\n"
			}
			text += strings.Join(append([]string{"# " + section.title}, section.lines()...), "\r\n") + "\r\n"
		}
	}
	return engine.Reply{Kind: engine.KindVerbatim, Str: text}
}

func (h *home) clientLines(limit int) []string {
	var blocked, subscribing, watching int
	for _, c := range h.conns {
		if c.wait != nil {
			blocked++
		}
		if c.shown.subscribes() {
			subscribing++
		}
		if c.shown.watched > 0 {
			watching++
		}
	}
	return []string{
		fmt.Sprint("connected_clients:", len(h.conns)),
		fmt.Sprint("maxclients:", limit),
		fmt.Sprint("blocked_clients:", blocked),
		fmt.Sprint("pubsub_clients:", subscribing),
		fmt.Sprint("watching_clients:", watching),
	}
}

func (s *stats) totalLines() []string {
	return []string{
		fmt.Sprint("total_connections_received:", s.connections),
		fmt.Sprint("total_commands_processed:", s.commands),
		fmt.Sprint("total_net_input_bytes:", s.received),
		fmt.Sprint("total_net_output_bytes:", s.sent),
		fmt.Sprint("keyspace_hits:", s.hits),
		fmt.Sprint("keyspace_misses:", s.misses),
		fmt.Sprint("total_error_replies:", s.errors),
	}
}

func (s *stats) commandLines() (lines []string) {
	for cmd, of := range s.byCommand {
		usec := of.took.Microseconds()
		lines = append(lines, fmt.Sprintf("cmdstat_%s:calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			cmd.Name, of.calls, usec, float64(usec)/float64(max(of.calls, 1)), of.rejected, of.failed))
	}
	slices.Sort(lines)
	return lines
}

func (s *stats) errorLines() (lines []string) {
	for _, class := range slices.Sorted(maps.Keys(s.byError)) {
		lines = append(lines, fmt.Sprintf("errorstat_%s:count=%d", strings.ReplaceAll(class, ":", "_"), s.byError[class]))
	}
	return lines
}

// CONFIG RESETSTAT
func (c *conn) configResetStat([]string) engine.Reply {
	if why, ok := c.permit(true); !ok {
		return why
	}
	c.home.mu.Lock()
	defer c.home.mu.Unlock()
	c.home.stats = newStats()
	return engine.OK
}

// CONFIG SET notify-keyspace-events classes
func (c *conn) configSet(args []string) engine.Reply {
	const parameter = "notify-keyspace-events"
	if len(args)%2 != 0 {
		return errSyntax
	}
	for pair := range slices.Chunk(args[2:], 2) {
		if !is(pair[0], parameter) {
			return engine.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%.128s'", pair[0])
		}
	}
	flags, err := engine.ParseNotifyFlags(args[3])
	if len(args) > 4 {
		err = errors.New("duplicate parameter")
	}
	if err != nil {
		return engine.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", parameter, err)
	}
	if why, ok := c.permit(true); !ok {
		return why
	}
	m, err := c.server.fleet.Acquire(c.home.name)
	if err != nil {
		return failure(err)
	}
	defer m.Release()
	if err := m.Tenant.Configure(context.Background(), func(s *snapshot.Settings) { s.Notify = uint16(flags) }); err != nil {
		return failure(err)
	}
	return engine.OK
}
