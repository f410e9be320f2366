package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"cistern/internal/doctor"
	"cistern/internal/emulate"
	"cistern/internal/fleet"
	"cistern/internal/function"
	"cistern/internal/loop"
	"cistern/internal/resp"
	"cistern/internal/rest"
	"cistern/internal/usage"
	"cistern/internal/usage/cost"
	"cistern/snapshot"
	"cistern/snapshot/store"
	"cistern/snapshot/store/delay"
	"cistern/snapshot/store/stores"
)

const (
	startTimeout = 30 * time.Second
	// At shutdown, requests in progress get drainTimeout, and then metering gets flushTimeout.
	drainTimeout = 15 * time.Second
	flushTimeout = 10 * time.Second
)

// run serves until ctx ends, and then shuts down.
func run(ctx context.Context, f *flags) error {
	budget := snapshot.NewBudget(shareMemory(f.Memory))
	l, err := listen(f, defaultRESP)
	if err != nil {
		return err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	root, err := openStore(starting, f)
	if err != nil {
		return err
	}
	metering := usage.Options{Express: cost.IsExpress(f.Store) || f.Emulate == "express"}
	tenants := fleet.New(root, fleet.Options{Budget: budget, Resident: true, Usage: metering})
	defer flush(tenants.Close)
	token, err := start(starting, tenants, f, l)
	if err != nil {
		return fmt.Errorf("preparing the tenant %q in %s: %w", f.Tenant, f.Store, err)
	}

	loops := loop.NewSet(tenants)
	server := rest.NewServer(loops)
	if f.Emulate == "off" {
		handler := rest.New(rest.Options{Fleet: tenants, Tenant: f.Tenant, Neighbours: true})
		server.RegisterOnShutdown(handler.Drain)
		server.Handler = emulate.InvokeAPI(server.Host(handler), tenants, func(name string) (*function.Function, func(), error) {
			fn := function.New(function.Options{Fleet: tenants, Tenant: name})
			stop := context.AfterFunc(ctx, fn.Drain)
			return fn, func() { stop() }, nil
		})
	} else {
		service := emulate.NewService(emulate.Options{Store: root, Budget: budget, Tenant: f.Tenant, Tenants: tenants, Usage: metering})
		defer flush(service.Close)
		server.RegisterOnShutdown(service.Drain)
		server.Handler = emulate.InvokeAPI(service, tenants, service.Lend)
	}
	server.Handler = withOperator(server.Handler, tenants, f.OperatorToken)
	failed := make(chan error, 2)
	go func() { failed <- server.Serve(l.http) }()
	redis := resp.New(tenants, resp.Options{Tenant: f.Tenant, NoAuth: f.NoAuth, Loops: loops})
	if l.resp != nil {
		go func() { failed <- redis.Serve(l.resp) }()
	}
	fmt.Print(banner(f, l, token))

	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var fronts sync.WaitGroup
	fronts.Go(func() { redis.Shutdown(draining) })
	if server.Shutdown(draining) != nil {
		slog.Warn("some requests were still in progress at shutdown")
	}
	fronts.Wait()
	return err
}

func flush(closeAll func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	closeAll(ctx)
}

// openStore opens the store, and refuses one that would lose writes.
func openStore(ctx context.Context, f *flags) (store.Store, error) {
	root, err := stores.Open(ctx, f.Store)
	if err != nil {
		return nil, err
	}
	if err := doctor.Probe(ctx, root); err != nil {
		return nil, fmt.Errorf("checking %s: %w", f.Store, err)
	}
	if f.Emulate == "off" {
		return root, nil
	}
	profile, err := delay.Named(f.Emulate)
	return delay.Wrap(root, profile), err
}

// start readies the tenant that is served at "/", and returns its token.
func start(ctx context.Context, tenants *fleet.Fleet, f *flags, l listeners) (string, error) {
	m, err := tenants.Acquire(f.Tenant)
	if err != nil {
		return "", err
	}
	defer m.Release()
	token, err := prepare(ctx, m.Tenant, f)
	if err == nil && f.Token == "" {
		err = keepToken(envFile(f), l.url("http", l.http), token)
	}
	return token, err
}
