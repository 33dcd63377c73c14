package host

import "testing"

func TestListenTakesAHostAPortOrBoth(t *testing.T) {
	for o, want := range map[*Options][2]string{
		{}:                          {"127.0.0.1", ""},
		{Listen: "8080"}:            {"127.0.0.1", "8080"},
		{Listen: ":8080"}:           {"", "8080"},
		{Listen: " localhost "}:     {"localhost", ""},
		{Listen: "[::1]"}:           {"::1", ""},
		{Listen: "[::1]:0"}:         {"::1", "0"},
		{LAN: true}:                 {"", ""},
		{LAN: true, Listen: "8080"}: {"", "8080"},
	} {
		if host, port := o.address(); [2]string{host, port} != want {
			t.Errorf("%+v: host %q and port %q, want %q", o, host, port, want)
		}
	}
}
