package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"free4chat-agent/internal/proc"
	"free4chat-agent/runtime/daemon/statedir"
	"free4chat-agent/runtime/speech"
)

func newCredentialCommand() *cobra.Command {
	provider, purpose := speech.Doubao, ""
	keyed := func(use, short string, run func(*cobra.Command, statedir.Dir) error) *cobra.Command {
		cmd := &cobra.Command{
			Use: use, Short: short, Args: cobra.NoArgs,
			RunE: inState(func(cmd *cobra.Command, dir statedir.Dir, _ []string) error {
				if provider != speech.Doubao && provider != speech.OpenAI {
					return fmt.Errorf("no key is kept for the provider %q; use %s or %s", provider, speech.Doubao, speech.OpenAI)
				}
				return run(cmd, dir)
			}),
		}
		cmd.Flags().StringVar(&provider, "provider", provider, "the speech provider's `NAME`: doubao or openai")
		return cmd
	}

	status := keyed("status", "Report, as JSON, whether a speech provider has a key", func(cmd *cobra.Command, dir statedir.Dir) error {
		key, source, err := speechSettings(dir).Key(provider)
		report := object{"provider": provider, "configured": key != "" || err != nil, "ready": key != ""}
		if put(report, "source", string(source)); err != nil {
			report["note"] = err.Error()
		}
		return printJSON(cmd, report)
	})
	provision := keyed("provision", "Store a speech provider's key, typed where nobody sees it", func(cmd *cobra.Command, dir statedir.Dir) error {
		if _, err := directionsOf(purpose); err != nil {
			return err
		}
		ask := askAtTerminal
		if runtime.GOOS == "darwin" {
			ask = askInDialog
		}
		if err := provisionKey(cmd, dir, provider, ask); err != nil {
			return err
		}
		return reloadSpeech(cmd, dir)
	})
	provision.Flags().StringVar(&purpose, "purpose", "", "`speech.stt|speech.tts`; one key serves both")
	remove := keyed("delete", "Remove a speech provider's stored key", func(cmd *cobra.Command, dir statedir.Dir) error {
		if err := speechSettings(dir).DeleteKey(provider); err != nil {
			return err
		}
		if variable := speech.KeyVariable(provider); os.Getenv(variable) != "" {
			remark(cmd, variable+" is set, and still applies.")
		}
		return errors.Join(printLines(cmd, "credential deleted: "+provider), reloadSpeech(cmd, dir))
	})
	return parent("credential", "Keep the keys of speech providers", status, provision, remove)
}

// keyPrompt gets a provider's key from the person at this machine.
type keyPrompt func(cmd *cobra.Command, provider string) (string, error)

func provisionKey(cmd *cobra.Command, dir statedir.Dir, provider string, ask keyPrompt) error {
	key, err := ask(cmd, provider)
	if err != nil {
		return err
	}
	settings := speechSettings(dir)
	source, err := settings.StoreKey(provider, key)
	if err != nil {
		return err
	}
	if source == speech.FromFile {
		remark(cmd, "No system keyring took the key, so it is in "+settings.KeysPath()+", which only you can read.")
	}
	if variable := speech.KeyVariable(provider); os.Getenv(variable) != "" {
		remark(cmd, variable+" is set, and is used in its place.")
	}
	return printLines(cmd, "credential configured: "+provider)
}

func askAtTerminal(cmd *cobra.Command, provider string) (string, error) {
	stdin := int(os.Stdin.Fd())
	before, err := term.GetState(stdin)
	if err != nil {
		return "", fmt.Errorf("a key is read only from a terminal; run this in one, or set %s", speech.KeyVariable(provider))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "API key for %s (not shown): ", provider)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var key []byte
	read := make(chan error, 1)
	go func() { // a read cannot be cancelled, so this may last until the process ends
		var err error
		key, err = term.ReadPassword(stdin)
		read <- err
	}()
	select {
	case err := <-read:
		return string(key), err
	case <-cmd.Context().Done():
		return "", errors.Join(context.Cause(cmd.Context()), term.Restore(stdin, before))
	}
}

// askInDialog lets an Agent run the command without seeing the key.
func askInDialog(cmd *cobra.Command, provider string) (string, error) {
	script := fmt.Sprintf(`text returned of (display dialog "API key for %s" default answer "" with hidden answer with title "free4chat-agent")`, provider)
	var key strings.Builder
	if proc.Run(cmd.Context(), proc.Spec{Argv: []string{"/usr/bin/osascript", "-e", script}, Env: os.Environ(), Stdout: &key}) != nil {
		return "", errors.New("no key was entered; at a terminal, run: free4chat-agent speech setup --provider " + provider)
	}
	return key.String(), nil
}
