package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"cistern/internal/tenant"
	"cistern/snapshot"
)

type tenantCmd struct {
	Create tenantCreateCmd `cmd:"" help:"Create a tenant, and print its first token."`
	List   tenantListCmd   `cmd:"" help:"List the store's tenants."`
	Show   tenantShowCmd   `cmd:"" help:"Print a tenant's size and settings."`
	Set    tenantSetCmd    `cmd:"" help:"Change a tenant's settings."`
	Clone  tenantCloneCmd  `cmd:"" help:"Copy a tenant's data and settings to a new tenant."`
	Delete tenantDeleteCmd `cmd:"" help:"Delete a tenant and all of its data."`
}

type tenantName struct {
	Name string `arg:"" help:"The tenant's name."`
}

type tenantCreateCmd struct {
	tenantName
	settingFlags
}

func (*tenantCreateCmd) Help() string {
	return `Examples:

  cistern tenant create acme
  cistern tenant create cache --quota 1GB --eviction oldest --json`
}

func (c *tenantCreateCmd) Run(ctx context.Context, a *app) error {
	var settings snapshot.Settings
	if err := cmp.Or(tenant.ValidName(c.Name), c.apply(&settings)); err != nil {
		return err
	}
	if _, err := a.createStore(ctx); err != nil {
		return err
	}
	t, err := a.open(ctx, c.Name)
	if err != nil {
		return err
	}
	return a.welcome(ctx, t, t.Create(ctx, settings))
}

// welcome gives a tenant its first token and prints that, unless making the tenant failed with made.
func (a *app) welcome(ctx context.Context, t *tenant.Tenant, made error) error {
	if errors.Is(made, tenant.ErrExists) {
		return fmt.Errorf("tenant %q already exists", t.Name())
	} else if made != nil {
		return made
	}
	token := tenant.MintToken()
	id, err := t.AddToken(ctx, token, false)
	if err != nil {
		return fmt.Errorf("tenant %q was created, and needs \"cistern token create\": %w", t.Name(), err)
	}
	return a.print(struct {
		Name    string `json:"name"`
		Token   string `json:"token"`
		TokenID string `json:"token_id"`
	}{t.Name(), token, id}, func(w io.Writer) {
		fmt.Fprintf(w, "Created tenant %s. Its read-write token is shown only now:\n%s\n", t.Name(), token)
	})
}

// tenantView is how a tenant is printed.
type tenantView struct {
	Name        string `json:"name"`
	Created     moment `json:"created"`
	Keys        int64  `json:"keys"`
	Expiring    int64  `json:"expiring_keys"`
	Bytes       size   `json:"bytes"`
	StoredBytes size   `json:"stored_bytes"`
	Tokens      int    `json:"tokens"`
	Checkpoints int    `json:"checkpoints"`
	settingsView
}

func viewTenant(name string, h *snapshot.Head) tenantView {
	return tenantView{
		name, moment(h.Created), h.Totals.Keys, h.Totals.Expiring, size(h.Totals.Used()), size(h.StoredBytes()),
		len(h.Tokens), len(h.Pins), viewSettings(h.Settings),
	}
}

type tenantListCmd struct{}

func (*tenantListCmd) Help() string {
	return `Example:

  cistern tenant list --store s3://my-bucket/cistern --json`
}

func (*tenantListCmd) Run(ctx context.Context, a *app) error {
	const together = 32
	views, failed := eachTenant(ctx, a, together, func(t *tenant.Tenant, h *snapshot.Head) (tenantView, error) { return viewTenant(t.Name(), h), nil })
	if views == nil {
		return failed
	}
	return errors.Join(failed, a.print(views, func(w io.Writer) {
		row(w, "NAME", "KEYS", "DATA", "STORED", "QUOTA", "CODEC", "CREATED")
		for _, v := range views {
			row(w, v.Name, v.Keys, v.Bytes, v.StoredBytes, v.quota(), v.Codec, v.Created)
		}
	}))
}

type tenantShowCmd struct{ tenantName }

func (*tenantShowCmd) Help() string {
	return `Example:

  cistern tenant show acme --json`
}

func (c *tenantShowCmd) Run(ctx context.Context, a *app) error {
	_, head, err := a.tenant(ctx, c.Name)
	if err != nil {
		return err
	}
	v := viewTenant(c.Name, &head)
	return a.print(v, func(w io.Writer) {
		row(w, "name", v.Name)
		row(w, "created", v.Created)
		row(w, "keys", v.Keys)
		row(w, "expiring keys", v.Expiring)
		row(w, "data", v.Bytes)
		row(w, "stored", v.StoredBytes)
		row(w, "tokens", v.Tokens)
		row(w, "checkpoints", v.Checkpoints)
		row(w, "codec", v.Codec)
		row(w, "quota", v.quota())
		row(w, "eviction", v.Eviction)
		row(w, "staleness", time.Duration(v.StalenessMs)*time.Millisecond)
		row(w, "notify-keyspace-events", cmp.Or(v.Notify, "none"))
	})
}

type tenantSetCmd struct {
	tenantName
	settingFlags
}

func (*tenantSetCmd) Help() string {
	return `Settings that are not given stay as they are. Examples:

  cistern tenant set acme --quota 2GB --eviction expiring
  cistern tenant set acme --staleness 500ms --notify-keyspace-events Ex`
}

func (c *tenantSetCmd) Run(ctx context.Context, a *app) error {
	if c.settingFlags == (settingFlags{}) {
		return usageError("give at least one of --codec, --quota, --eviction, --staleness and --notify-keyspace-events")
	}
	t, _, err := a.tenant(ctx, c.Name)
	if err != nil {
		return err
	}
	if err := t.Configure(ctx, func(s *snapshot.Settings) { _ = c.apply(s) }); err != nil { // Validate has tried apply
		return err
	}
	return (&tenantShowCmd{c.tenantName}).Run(ctx, a)
}

type tenantCloneCmd struct {
	From string `arg:"" help:"The tenant to copy."`
	To   string `arg:"" help:"The new tenant's name."`
}

func (*tenantCloneCmd) Help() string {
	return `The copy is of one moment, and gets a token of its own. Example:

  cistern tenant clone acme acme-preview`
}

func (c *tenantCloneCmd) Run(ctx context.Context, a *app) error {
	from, _, err := a.tenant(ctx, c.From)
	if err != nil {
		return err
	}
	to, err := a.open(ctx, c.To)
	if err != nil {
		return err
	}
	return a.welcome(ctx, to, from.CloneTo(ctx, to))
}

type tenantDeleteCmd struct {
	tenantName
	confirmation
	stackFlags
}

func (*tenantDeleteCmd) Help() string {
	return `It asks first. If it is interrupted, run it again with --yes. Examples:

  cistern tenant delete acme-preview
  cistern tenant delete acme-preview --yes
  cistern tenant delete acme --stack --store s3://my-bucket`
}

func (c *tenantDeleteCmd) Run(ctx context.Context, a *app) error {
	if c.Stack && !a.inS3() {
		return usageError("--stack needs the deployed tenant's --store, which is in S3")
	}
	t, head, missing := a.tenant(ctx, c.Name)
	if t == nil || missing != nil && !c.Yes {
		return missing
	}
	warning := fmt.Sprintf("This deletes tenant %s of %s for good, with its %s and %s.", c.Name, a.Store, count(head.Totals.Keys, "key"), count(len(head.Pins), "checkpoint"))
	if err := c.confirm(ctx, a, c.Name, warning); err != nil {
		return err
	}
	removed, err := c.removeStack(ctx, a, c.Name)
	if err != nil {
		return err
	}
	if err := t.Delete(ctx); err != nil && (!removed || !errors.Is(err, tenant.ErrNoTenant)) {
		return cmp.Or(missing, err)
	}
	return a.done("deleted", c.Name, "Deleted tenant %s.")
}
