package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/stores"
)

// globals are the flags that every command takes.
type globals struct {
	Store   string           `default:".cistern" placeholder:"STORE" predictor:"dir" help:"A directory (.cistern unless given), or s3://bucket/prefix."`
	JSON    bool             `help:"Print JSON."`
	Memory  size             `default:"64MiB" placeholder:"SIZE" help:"Memory for a tenant's cached data (64MiB unless given)."`
	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// tenantFlag is embedded by the commands that work on one tenant.
type tenantFlag struct {
	Tenant string `short:"t" default:"default" placeholder:"NAME" help:"The tenant (\"default\" unless given)."`
}

// size is a number of bytes, written like 512MB or 2GiB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || int64(n) < 0 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 500MB or 1.5GiB", text)
	}
	*s = size(n)
	return nil
}

// app is what a command runs with.
type app struct {
	globals
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer

	root   store.Store
	budget *snapshot.Budget
	opened []*tenant.Tenant
}

// store opens the store, which must exist: a mistyped directory is not an empty store.
func (a *app) store(ctx context.Context) (store.Store, error) {
	if _, err := os.Stat(a.Store); a.root == nil && !strings.Contains(a.Store, ":") && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no store at %q: give --store, or start one with \"cistern tenant create NAME\"", a.Store)
	}
	return a.createStore(ctx)
}

// createStore opens the store, and makes its directory if need be.
func (a *app) createStore(ctx context.Context) (store.Store, error) {
	if a.root == nil {
		root, err := stores.Open(ctx, a.Store)
		if err != nil {
			return nil, err
		}
		a.root, a.budget = root, snapshot.NewBudget(int64(a.Memory))
	}
	return a.root, nil
}

// open returns a tenant that need not exist. It is closed when the command ends.
func (a *app) open(ctx context.Context, name string) (*tenant.Tenant, error) {
	root, err := a.store(ctx)
	if err != nil {
		return nil, err
	}
	t, err := tenant.Open(root, name, tenant.Options{Budget: a.budget})
	if err == nil {
		a.opened = append(a.opened, t)
	}
	return t, err
}

// tenant returns a tenant that exists, and its head.
func (a *app) tenant(ctx context.Context, name string) (*tenant.Tenant, snapshot.Head, error) {
	t, err := a.open(ctx, name)
	if err != nil {
		return nil, snapshot.Head{}, err
	}
	head, err := t.Head(ctx)
	if errors.Is(err, tenant.ErrNoTenant) {
		err = fmt.Errorf("%s has no tenant %q: see \"cistern tenant list\" and \"cistern tenant create\"", a.Store, name)
	}
	return t, head, err
}

// limitMemory has the collector keep a bulk transfer near its cache and its batches, unless GOMEMLIMIT is set.
func (a *app) limitMemory() {
	const batches = 112 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(a.Memory) + batches)
	}
}

func (a *app) close() {
	for _, t := range a.opened {
		t.Close()
	}
}

// release is set by the linker in a release.
var release string

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return "cistern " + info.Main.Version
	}
	return "cistern " + release
}
