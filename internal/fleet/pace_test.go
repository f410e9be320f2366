package fleet

import (
	"testing"

	"cistern/engine"
	"cistern/internal/localtest"
	"cistern/internal/tenant"
	"cistern/snapshot"
	"cistern/snapshot/store"
)

func TestGatheredBatchesAreNotChargedToStrangers(t *testing.T) {
	root := store.NewMemory()
	f := New(root, Options{Budget: snapshot.NewBudget(64 << 20), Resident: true})
	defer f.Close(t.Context())
	for _, name := range []string{"first", "second"} {
		localtest.AddTenant(t, root, name, snapshot.Settings{})
		m, err := f.Acquire(name)
		if err != nil {
			t.Fatal(err)
		}
		ping := engine.Batch{Commands: [][]string{{"PING"}}}
		m.DoGathered([]*tenant.Batch{{Batch: ping, Auth: tenant.Bearer("wrong")}, {Batch: ping, Auth: tenant.Trusted}})
		if name == "second" && (f.pacing.wrongTokens.paidAt != 0 || m.load.paidAt == 0) {
			t.Errorf("strangers owe until %v, and the tenant until %v", f.pacing.wrongTokens.paidAt, m.load.paidAt)
		}
		m.Release()
	}
}

func TestOnlyAFloodBesideALightTenantIsPaced(t *testing.T) {
	root := store.NewMemory()
	f := New(root, Options{Budget: snapshot.NewBudget(64 << 20), Resident: true})
	defer f.Close(t.Context())
	var members [2]*Member
	for i, name := range []string{"flood", "light"} {
		localtest.AddTenant(t, root, name, snapshot.Settings{})
		members[i], _ = f.Acquire(name)
		defer members[i].Release()
	}
	flood, light := members[0], members[1]
	// Each is charged for far longer than it takes, so the second has to wait.
	heavy := func() {
		for range 2 {
			flood.account(t.Context(), 1000*int(cores), nil, &tenant.Batch{})
		}
	}
	if heavy(); flood.IsPaced() {
		t.Error("a tenant that is alone was paced")
	}
	light.account(t.Context(), 1, nil, &tenant.Batch{})
	if heavy(); !flood.IsPaced() || light.IsPaced() {
		t.Errorf("paced: the flood %v, and its neighbour %v", flood.IsPaced(), light.IsPaced())
	}
}
