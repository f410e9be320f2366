package resp

import (
	"context"
	"errors"
	"time"

	"cistern/engine"
	"cistern/internal/tenant"
)

// begin gives the connection the state of a new one.
func (c *conn) begin() {
	c.endTransaction()
	c.endSubscription()
	c.profile = profile{library: c.profile.library, version: c.profile.version, command: c.profile.command}
	c.muted, c.skipping, c.auth = false, false, tenant.Auth{}
	if o := &c.server.options; o.NoAuth {
		c.auth = tenant.Trusted
		c.moveTo(c.server.home(o.Tenant))
	} else {
		c.moveTo(nil)
	}
}

// moveTo makes the connection one of a tenant's, or a stranger. Its watches and subscriptions do not follow it.
func (c *conn) moveTo(h *home) {
	if c.home != h {
		c.endTransaction()
		c.endSubscription()
		if c.home != nil {
			c.home.remove(c)
		}
		if c.home = h; h != nil {
			c.metered.advance(c) // what came before is not this tenant's
			c.authTimer.Stop()
			h.add(c, time.Now())
		} else {
			c.authTimer.Reset(c.server.options.Limits.Auth)
		}
	}
	c.limitRequests()
}

// defaultUser is the name that clients send when they were given only a password.
const defaultUser = "default"

// logIn checks a token, and makes it the connection's if it is good.
func (c *conn) logIn(user, token string) error {
	names := []string{user}
	if main := c.server.options.Tenant; user == "" {
		names = []string{main}
	} else if user == defaultUser && main != defaultUser {
		names = []string{main, defaultUser}
	}
	var err error
	for _, name := range names {
		b := tenant.Batch{Auth: tenant.Bearer(token), LimitStaleness: true}
		if err = c.server.do(context.Background(), name, &b); err == nil {
			c.auth = b.Auth
			c.moveTo(c.server.home(name))
		}
		if !errors.Is(err, tenant.ErrWrongToken) {
			break
		}
	}
	return err
}

// AUTH [tenant] token
func (c *conn) authenticate(args []string) engine.Reply {
	user := ""
	if len(args) > 3 {
		return errSyntax
	} else if len(args) == 3 {
		user = args[1]
	}
	if err := c.logIn(user, args[len(args)-1]); err != nil {
		return failure(err)
	}
	return engine.OK
}

// HELLO [protocol [AUTH tenant token] [SETNAME name]]
func (c *conn) hello(args []string) engine.Reply {
	protocol := int64(c.profile.protocol())
	if len(args) > 1 {
		var ok bool
		if protocol, ok = integer(args[1]); !ok {
			return engine.Error("ERR Protocol version is not an integer or out of range")
		}
		if protocol != 2 && protocol != 3 {
			return engine.Error("NOPROTO unsupported protocol version")
		}
	}
	var credentials, name []string
	for rest := args[min(2, len(args)):]; len(rest) > 0; {
		switch {
		case is(rest[0], "auth") && len(rest) >= 3:
			credentials, rest = rest[1:3], rest[3:]
		case is(rest[0], "setname") && len(rest) >= 2:
			if name, rest = rest[1:2], rest[2:]; !isLabel(name[0]) {
				return errClientName
			}
		default:
			return engine.Errorf("ERR Syntax error in HELLO option '%.128s'", rest[0])
		}
	}
	if credentials != nil {
		if err := c.logIn(credentials[0], credentials[1]); err != nil {
			return failure(err)
		}
	}
	if c.home == nil {
		return engine.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	if name != nil {
		c.clientSetName(name)
	}
	c.profile.resp3 = protocol == 3
	bulk := engine.Bulk
	return engine.Map(bulk("server"), bulk("redis"), bulk("version"), bulk(engine.RedisVersion), bulk("proto"), engine.Int(protocol),
		bulk("id"), engine.Int(c.id), bulk("mode"), bulk("standalone"), bulk("role"), bulk("master"), bulk("modules"), engine.Array())
}

// RESET
func (c *conn) reset([]string) engine.Reply {
	c.begin()
	return engine.Status("RESET")
}

// QUIT
func (c *conn) quit([]string) engine.Reply {
	c.quitting = true
	return engine.OK
}
