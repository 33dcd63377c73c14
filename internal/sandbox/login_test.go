package sandbox

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSigningOutRemovesTheLoginInsideButNotOneMadeThere(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	inside, err := os.OpenRoot(t.TempDir())
	must(err)
	defer inside.Close()
	l := login{path: filepath.Join(t.TempDir(), "auth.json"), inside: inside}
	want := func(text string) {
		t.Helper()
		l.reconcile()
		if got, _ := inside.ReadFile("auth.json"); string(got) != text {
			t.Fatalf("inside, the login is %q, want %q", got, text)
		}
	}
	must(os.WriteFile(l.path, []byte(`{"token":"one"}`), 0o600))
	want(`{"token":"one"}`)
	must(os.Remove(l.path))
	want("")
	must(inside.WriteFile("auth.json", []byte("{}"), 0o600))
	want("{}")
}
