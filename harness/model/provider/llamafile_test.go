package provider_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"free4chat-agent/harness/model"
	"free4chat-agent/harness/model/scripted"
	"free4chat-agent/internal/proc"
)

// Through a link named llama-server, the test binary is a scripted one.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "llama-server" {
		m.Run()
		return
	}
	flags := flag.NewFlagSet("llama-server", flag.ExitOnError)
	file, host, port := flags.String("model", "", ""), flags.String("host", "", ""), flags.String("port", "", "")
	window := flags.Int("ctx-size", 0, "")
	flags.Int("parallel", 0, "")
	flags.Bool("jinja", false, "")
	_ = flags.Parse(os.Args[1:])
	if strings.HasSuffix(*file, "cut.gguf") {
		fmt.Fprintf(os.Stderr, "llama_model_load: error loading model: %s is incomplete\nexiting\n", *file)
		os.Exit(1)
	}
	http.HandleFunc("/health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"ok"}`) })
	http.Handle("/", scripted.Handler(func(r scripted.Request) scripted.Reply {
		if key := os.Getenv("LLAMA_API_KEY"); key == "" || r.Header.Get("Authorization") != "Bearer "+key || os.Getenv("OPENAI_API_KEY") != "" || *window != 4096 {
			return scripted.Fail(http.StatusBadRequest, "started with the wrong keys or window")
		}
		return scripted.Text(strconv.Itoa(os.Getpid()))
	}))
	fmt.Println(http.ListenAndServe(*host+":"+*port, nil))
}

func openFile(t *testing.T, file string, ledger proc.Ledger) *model.Client {
	dir := t.TempDir()
	self, _ := os.Executable()
	if err := os.Symlink(self, filepath.Join(dir, "llama-server")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	t.Setenv("OPENAI_API_KEY", "canary")
	return open(t, model.Spec{Provider: "llama.cpp-local", Name: file, Window: 4096, Local: true, Ledger: ledger})
}

func TestModelFileGetsOneServerThatRestartsAndEndsWithTheClient(t *testing.T) {
	client := openFile(t, "/models/m.gguf", "")
	pid := func() int { n, _ := strconv.Atoi(complete(t, client, hello()).Text); return n }
	first := pid()
	if again := pid(); first <= 0 || again != first {
		t.Fatalf("served by %d, then %d", first, again)
	}

	server, _ := os.FindProcess(first)
	if err := server.Kill(); err != nil {
		t.Fatal(err)
	}
	second := pid()
	if second == first || !proc.Alive(second) {
		t.Fatalf("after a crash, served by %d", second)
	}

	if err := client.Close(); err != nil || proc.Alive(second) {
		t.Errorf("the server outlived Close: %v", err)
	}
	if _, err := client.Complete(t.Context(), hello()); err == nil {
		t.Error("a closed client started another server")
	}
}

func TestModelFilesServerIsRecordedForTheSweepAfterACrash(t *testing.T) {
	ledger := filepath.Join(t.TempDir(), "processes")
	complete(t, openFile(t, "/models/m.gguf", proc.Ledger(ledger)), hello())
	if records, err := os.ReadDir(ledger); len(records) != 1 {
		t.Errorf("the ledger has %d records, want 1: %v", len(records), err)
	}
}

func TestModelFileThatDoesNotLoadSaysWhyWithoutItsPath(t *testing.T) {
	_, err := openFile(t, "/models/cut.gguf", "").Complete(t.Context(), hello())
	if text := fmt.Sprint(err); !strings.Contains(text, "the file is incomplete") || strings.Contains(text, "/models") {
		t.Errorf("err = %v", err)
	}
}
