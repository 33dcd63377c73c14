package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
)

func TestAHarnessSeesOnlyWhatItsOwnJoinAllowed(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		m := rig.New(t)
		m.Serve(profile...)
		m.Setenv("XAI_API_KEY", "canary-of-the-daemon")
		m.OK("status")
		m.Setenv("XAI_API_KEY", "")
		m.Setenv("CANARY", "canary-of-the-shell")
		m.Setenv("DEPLOY_PASS", "forwarded-secret")
		m.Setenv("APP_ENV", "development")
		a, ada := create(t, m, "--project", ".", "--agent-env", "DEPLOY_PASS", "--agent-plain-env", "APP_ENV")

		ada.StartTask(a.ParticipantID, "exec env > env.txt && prompt && env")
		said := reply(ada, "DEPLOY_PASS=")
		wantText(t, said, "APP_ENV=development")

		env := m.ReadFile("env.txt")
		wantText(t, env, "DEPLOY_PASS=forwarded-secret", "FREE4CHAT_AGENT_BIN="+m.State)
		// A handle is base64 of a JSON object that starts with the Room's id.
		for _, leak := range []string{"canary", "eyJyb29t", "FREE4CHAT_MCP_URL"} {
			if strings.Contains(env, leak) {
				t.Errorf("the Harness saw %q:\n%s", leak, env)
			}
		}
		everywhere := said + stateFiles(t, m) + m.OK("status") + m.OK("diagnostics", "--json")
		for _, leak := range []string{"canary", "eyJyb29t", "forwarded-secret"} {
			if strings.Contains(everywhere, leak) {
				t.Errorf("%q reached the Room, a file or an output", leak)
			}
		}
	})
}

func TestAgentsOnTwoMachinesCollaborate(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		here, there := rig.New(t), rig.New(t)
		server := here.Serve(profile...)
		log := filepath.Join(there.Project, "lark.log")
		wren, ada := create(t, here, "--project", ".", "--agent-arg", "--log="+filepath.Join(here.Project, "wren.log"))
		var lark agent
		there.JSON(&lark, "join", "--room", wren.RoomID, "--endpoint", server.MCPURL, "--name", "Lark",
			"--agent-command", acptest.Agent(t), "--agent-arg", "--log="+log)

		here.WriteFile("patch.diff", "+the line under review\n")
		var file struct{ Attachment room.Attachment }
		here.JSON(&file, "attach", "--file", "patch.diff")
		// Lark's Harness answers by itself, through the binary that it was given.
		const collab = `exec "$FREE4CHAT_AGENT_BIN" collab `
		here.OK("collab", "request", "--target", lark.ParticipantID, "--request-id", "review-1", "--attach", file.Attachment.ID,
			"--summary", collab+"respond --request-id review-1 --decision accepted && "+
				collab+"result --request-id review-1 --status completed --summary $(echo looks)-right") // which the request must not spell

		ada.Wait("the result", func(s room.State) bool {
			return slices.ContainsFunc(s.Events, func(e room.Event) bool { return e.Collab != nil && e.Collab.Kind == room.Completed })
		})
		wantText(t, there.ReadFile("lark.log"), "the line under review")
		testenv.Eventually(t, "Wren to hear the result", func() bool {
			return strings.Contains(here.ReadFile("wren.log"), "looks-right")
		})
	})
}

func TestAuditShowsDecisionsWithOrWithoutADaemon(t *testing.T) {
	inBothProfiles(t, func(t *testing.T, profile []string) {
		m := rig.New(t)
		m.Serve(profile...)
		a, ada := create(t, m, "--project", ".")
		for _, kind := range []string{room.AllowOnce, room.RejectOnce} {
			task := ada.StartTask(a.ParticipantID, "run echo "+kind)
			ada.Decide(ada.WaitApproval(), kind)
			ada.WaitTask(task, room.TaskCompleted)
		}

		live := m.OK("audit")
		wantText(t, live, "allowed by Ada", "echo allow_once", "rejected by Ada", "echo reject_once", "fingerprint ")
		m.OK("stop")
		if stopped := m.OK("audit"); stopped != live {
			t.Errorf("without a daemon:\n%s\nwith one:\n%s", stopped, live)
		}
	})
}

func TestAnOwnedRoomAdmitsAnAgentOnlyByItsLink(t *testing.T) {
	t.Parallel()
	host, guest := rig.New(t), rig.New(t)
	server := host.Serve()
	var created struct {
		agent
		OwnerURL string
	}
	host.JSON(&created, "room", "create", "--json", "--agent-command", acptest.Agent(t))
	if role := roomtest.Join(t, created.OwnerURL, "Ada").Role; role != room.Owner {
		t.Errorf("the owner link gives the role %q", role)
	}

	join := []string{"room", "join", "--agent-command", acptest.Agent(t)}
	wantText(t, guest.Run(append(join, created.RoomID, "--endpoint", server.URL)...).Stderr, "invite link")
	wantText(t, guest.Run(append(join, created.Invite.RoomURL+"x")...).Stderr, "new invite link")
	wantText(t, guest.OK(append(join, created.Invite.RoomURL)...), "joined", "The Room's owner")
	if link, _ := room.ParseLink(created.Invite.RoomURL); strings.Contains(stateFiles(t, guest), link.Key) {
		t.Error("the invite key was stored")
	}
}

func TestAServersCreationKeyComesFromTheJoiningShell(t *testing.T) {
	t.Parallel()
	host, guest := rig.New(t), rig.New(t)
	const key = "0123456789abcdef0123"
	host.Setenv("FREE4CHAT_CREATE_KEY", key)
	flags := []string{"--endpoint", host.Serve().URL, "--agent-command", acptest.Agent(t)}
	create := append([]string{"room", "create"}, flags...)

	wantText(t, guest.Run(create...).Stderr, "--create-key-file")
	guest.WriteFile("key.txt", "\ufeff"+key+"\r\n")
	wantText(t, guest.OK(append(create, "--create-key-file", "key.txt")...), "Owner link")
	guest.Setenv("FREE4CHAT_CREATE_KEY", key)
	wantText(t, guest.OK(append([]string{"room", "join", "new-room", "--create"}, flags...)...), "Room: new-room")
}

func TestATimingVariableBindsOnlyTheAgentJoinedWithIt(t *testing.T) {
	t.Parallel()
	m := rig.New(t)
	m.Serve()
	m.Setenv("FREE4CHAT_ACP_TURN_TIMEOUT_MS", "200")
	hasty, ada := create(t, m)
	ada.StartTask(hasty.ParticipantID, "tool waiting && block")
	reply(ada, "FREE4CHAT_ACP_TURN_TIMEOUT_MS")

	m.Setenv("FREE4CHAT_ACP_TURN_TIMEOUT_MS", "")
	patient, ada := create(t, m)
	ada.WaitTask(ada.StartTask(patient.ParticipantID, "exec sleep 0.5 && say done"), room.TaskCompleted)
}
