package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWhenAResidentComesBackByItself(t *testing.T) {
	r := record{Variables: []string{"OPENAI_BASE_URL", "PATH", "TERM"}}
	full := []string{"PATH=/bin", "OPENAI_BASE_URL=http://127.0.0.1:1", "OPENAI_API_KEY=not-its-own"}

	request, err := r.request(full, reseatWindow)
	if want := []string{"OPENAI_BASE_URL=http://127.0.0.1:1", "PATH=/bin"}; err != nil || !slices.Equal(request.Environ, want) {
		t.Errorf("environment = %q, %v; want %q", request.Environ, err, want)
	}
	if _, err := r.request(full, reseatWindow+time.Second); err == nil {
		t.Error("it came back after more than an hour")
	}
	if _, err := r.request(full[:1], 0); err == nil || !strings.Contains(err.Error(), "OPENAI_BASE_URL") {
		t.Errorf("without its base URL: %v", err)
	}
}

func TestForwardedVariablesAreBounded(t *testing.T) {
	var names, environ []string
	for i := range maxForwarded {
		names = append(names, fmt.Sprint("V", i))
		environ = append(environ, names[i]+"="+strings.Repeat("x", maxForwardedBytes/maxForwarded))
	}
	if got, err := forwarded("--agent-env", names, environ); err != nil || len(got) != maxForwarded {
		t.Errorf("at the limits: %d entries, %v", len(got), err)
	}
	if _, err := forwarded("--agent-env", append(names, "V0"), environ); err == nil {
		t.Error("one flag too many was accepted")
	}
	if _, err := forwarded("--agent-env", names, append(environ, environ[0]+"x")); err == nil {
		t.Error("one byte too many was accepted")
	}
	if got, err := forwarded("--agent-env", []string{"E", "E"}, []string{"E="}); err != nil || !slices.Equal(got, []string{"E="}) {
		t.Errorf("an empty variable named twice: %q, %v", got, err)
	}
}

func TestTimeInARoomIsShownInTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 42 * time.Second: "42s", 312 * time.Second: "5m 12s", 77*time.Minute + time.Second: "1h 17m",
	} {
		if got := roughly(d); got != want {
			t.Errorf("roughly(%v) = %q, want %q", d, got, want)
		}
	}
}
