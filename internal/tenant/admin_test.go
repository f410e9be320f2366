package tenant_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

func TestATenantMadeAnewInTheRoundOfItsDeletionKeepsItsSettings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newWorld(t, snapshot.Tuning{}).process()
		release, done := make(chan struct{}), make(chan error)
		hold := tenant.Define("test.hold", func(*tenant.Scope, string) (string, error) {
			<-release
			return "", nil
		})
		settings := snapshot.Settings{Codec: snapshot.LZ4, Quota: 1000}
		calls := []func() error{
			func() error { return p.Do(t.Context(), &tenant.Batch{Auth: tenant.Trusted, Procedure: hold}) },
			func() error { return p.Delete(t.Context()) },
			func() error { return p.Create(t.Context(), settings) },
		}
		for _, call := range calls {
			go func() { done <- call() }()
			synctest.Wait()
		}
		close(release)
		p.w.check(errors.Join(<-done, <-done, <-done))
		if h := p.head(); h.Settings != settings {
			t.Errorf("the settings are %+v", h.Settings)
		}
	})
}

// spoiled is a store whose own records of every head fail their checks.
type spoiled struct{ store.Store }

func (spoiled) Load(context.Context, string, string) (store.Version, error) {
	return store.Version{}, store.ErrDamaged
}

func TestCheckReportsAHeadThatTheStoreFindsDamaged(t *testing.T) {
	w := newWorld(t, snapshot.Tuning{})
	report, err := w.open(spoiled{w.memory}, "acme", tenant.Options{}).Check(t.Context())
	if err != nil || len(report.Damaged) != 1 || report.Damaged[0].Object != "head" {
		t.Errorf("the report is %+v, and the error %v", report, err)
	}
}
