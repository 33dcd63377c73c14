package e2e_test

import (
	"strings"
	"testing"

	"free4chat-agent/acp/acptest"
	"free4chat-agent/cmd/free4chat-agent/e2e/rig"
	"free4chat-agent/internal/browsertest"
	"free4chat-agent/internal/testenv"
	"free4chat-agent/room"
	"free4chat-agent/room/server/roomtest"
	"free4chat-agent/runtime/daemon"
	"free4chat-agent/runtime/media/mediatest"
)

func TestBrowserIsTranscribedAndHearsTheAgent(t *testing.T) {
	testenv.Program(t, "pocketsphinx_continuous", "apt-get install pocketsphinx pocketsphinx-en-us")
	microphone := mediatest.File(t, mediatest.Spoken(t, "Please change the color of the window to yellow."))
	m := rig.New(t)
	m.Setenv("FREE4CHAT_KEYRING", "off")
	m.OK("speech", "setup", "--provider", "pocketsphinx")
	up := m.Up("--agent-command", acptest.Agent(t), "--name", "Wren")
	m.OK("speech", "setup", "--provider", "flite") // taken up without joining again
	if out := m.OK("speech", "check"); !strings.Contains(out[strings.Index(out, "heard"):], "ready") {
		t.Errorf("the check printed:\n%s", out)
	}

	page := browsertest.Start(t, browsertest.Microphone(microphone)...).Join(up.OwnerURL, "Ada")
	page.JoinCall()
	page.StartTranscript()
	page.ReadTranscript("window")

	page.Click("#call-mute", "Mute") // or the microphone would interrupt the Agent
	page.GrantVoice()
	grace := roomtest.Join(t, up.OwnerURL, "Grace")
	grace.Say("prompt", up.ParticipantID)
	if prompt := grace.WaitText("Live Transcript").Text; !strings.Contains(prompt, "window") {
		t.Errorf("the Agent was told:\n%s", prompt)
	}
	page.Hear("Wren")

	var all []daemon.Status
	if m.JSON(&all, "status"); *all[0].Speech != (room.Speech{STT: true, TTS: true}) || !all[0].Media.Voice || all[0].Media.LastError != "" {
		t.Errorf("status has %+v and %+v", *all[0].Speech, all[0].Media)
	}
}
