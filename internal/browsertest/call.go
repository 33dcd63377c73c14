package browsertest

// Microphone returns the flags for Start that give every page a microphone and
// a screen to share, and the permission to use them. The microphone plays a WAV
// file over and over, or beeps if wav is empty.
func Microphone(wav string) []string {
	flags := append(Devices(), "use-fake-ui-for-media-stream")
	if wav != "" {
		flags = append(flags, "use-file-for-fake-audio-capture="+wav)
	}
	return flags
}

// Devices is Microphone without the permission. It lets WebRTC use loopback.
func Devices() []string {
	return []string{"use-fake-device-for-media-stream", "allow-loopback-in-peer-connection", "disable-audio-output"}
}

// JoinCall joins the Room's call, and waits until it is connected.
func (p *Page) JoinCall() {
	p.tb.Helper()
	p.openSidebar()
	p.Click(`#sidebar [data-do="call-join"]`, "")
	p.See(`[data-call="connected"] #call-bar`, "")
}

// StartTranscript lets an Agent listen. The page must be in the call.
func (p *Page) StartTranscript() {
	p.tb.Helper()
	p.chooseSpeech("Start Live Transcript")
	p.See(".listening", "Live Transcript")
}

// GrantVoice lets an Agent speak. The page must be in the call.
func (p *Page) GrantVoice() {
	p.tb.Helper()
	p.chooseSpeech("replies aloud")
	p.See(".caller", "may speak")
}

func (p *Page) chooseSpeech(text string) {
	p.tb.Helper()
	p.Click("#speech summary", "")
	p.Click("#speech button", text)
}

// ReadTranscript waits until the Live Transcript contains text, and returns all
// of it.
func (p *Page) ReadTranscript(text string) string {
	p.tb.Helper()
	p.Visit("Transcript")
	p.See(".segment", text)
	return p.Read(text)
}

// Hear waits until the page plays sound from a person or an Agent. The mark that
// it looks for is set from the decoded samples.
func (p *Page) Hear(name string) {
	p.tb.Helper()
	p.See(".caller[data-speaking]", name)
	p.Wait("every voice to play", `() => [...document.querySelectorAll("#voices audio")].every(a => !a.paused && !a.muted)`)
}
