//go:build interop

package sandbox_test

import (
	"strings"
	"testing"
)

func TestRealSuitesTestTheCopy(t *testing.T) {
	for _, s := range []sample{
		goSample, cargoSample, npmSample,
		{"pytest", "python3", "python3 -m venv .venv; .venv/bin/pip install -q -e .", ".venv/bin/pytest -q", "src/sample/__init__.py"},
		{"maven", "mvn", "mvn -q -B test", "mvn -q -B -o test", "src/main/java/Sample.java"},
	} {
		t.Run(s.name, func(t *testing.T) {
			d := s.develop(t)
			k := d.newTask("a")
			k.run(s.test + "; git log -1")
			k.run(`sed -i 's/"OK"/"broken"/; s/Text(200)/Text(404)/' ` + s.source)
			if out, err := k.try(s.test); err == nil || !strings.Contains(strings.ToLower(out), "fail") {
				t.Errorf("the broken copy gave %v:\n%s", err, out)
			}
			k.run("git checkout -q .; " + s.test)
			d.outside(d.Project, s.test+`; test -z "$(git status --porcelain)"`)
		})
	}
}
