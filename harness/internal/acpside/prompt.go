package acpside

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	acp "github.com/coder/acp-go-sdk"

	"free4chat-agent/harness/model"
)

const maxRequestBytes = 1 << 20

// roomMeta is what the Runtime puts under _meta.free4chat.
type roomMeta struct {
	Text        string                `json:"text"`
	Author      struct{ Name string } `json:"author"`
	Names       []string              `json:"names"` // the Agent's own first
	Context     string                `json:"context"`
	InstanceID  string                `json:"instanceId"`
	TaskID      string                `json:"taskRequestId"`
	Reviewed    bool                  `json:"reviewed"`
	Attachments []struct {
		FileName string `json:"fileName"`
		Text     string `json:"text"`
		Note     string `json:"note"`
	} `json:"attachments"`
}

// Prompt is a request, and what came with it.
type Prompt struct {
	Text    string
	Command bool   // Text is a slash command from someone who may give one
	Context string // other people's messages, and attachments
	Images  []model.Image
	Room    *Room // nil outside a Room
}

// Room says where in a Room a request was made.
type Room struct {
	Author, InstanceID, TaskID string
	Reviewed                   bool // the Runtime runs the checks, and people review the result
}

// ReadPrompt tells the request from what surrounds it. A prompt from a Room
// has a long text meant for agents that know nothing of Rooms; its _meta has
// the same facts without the instructions, so that text is left unread.
func ReadPrompt(prompt acp.PromptRequest) (Prompt, error) {
	req, err := readBlocks(prompt.Prompt)
	if err != nil {
		return req, err
	}
	// The Runtime sends only an approver's command as the prompt's own text.
	req.Command = strings.HasPrefix(strings.TrimSpace(req.Text), "/")
	var room roomMeta
	switch err := prompt.Meta.Get("free4chat", &room); {
	case errors.Is(err, acp.ErrMetaKeyNotFound):
	case err != nil:
		return req, err
	default:
		req.Room = &Room{Author: room.Author.Name, InstanceID: room.InstanceID, TaskID: room.TaskID, Reviewed: room.Reviewed}
		if !req.Command {
			req.Text, req.Context = withoutMentions(room.Text, room.Names), room.Context
		}
		for _, a := range room.Attachments {
			req.Context += attachment(a.FileName, cmp.Or(a.Text, a.Note))
		}
	}
	if len(req.Text) > maxRequestBytes {
		return req, errors.New("the request is over 1 MiB: put the long part in a file, and name it with @path")
	}
	req.Context = strings.TrimSpace(req.Context)
	return req, nil
}

// withoutMentions keeps "@Ada" from being read as a tagged file, and drops the
// mention of the Agent itself with which a chat message opens.
func withoutMentions(text string, names []string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	for i, name := range names {
		// "@api/main.go" and "@api.go" are files, even beside an Agent named api.
		mention, err := regexp.Compile(`(?i)(^|[\s(])@(` + regexp.QuoteMeta(name) + `)([.,:;!?)]*(?:\s|$))`)
		if err != nil || name == "" {
			continue
		}
		if at := mention.FindStringIndex(text); i == 0 && at != nil && at[0] == 0 {
			text = text[at[1]:]
		}
		text = mention.ReplaceAllString(text, "$1$2$3")
	}
	return text
}

func readBlocks(blocks []acp.ContentBlock) (req Prompt, err error) {
	var text []string
	for _, b := range blocks {
		switch {
		case b.Text != nil:
			text = append(text, b.Text.Text)
		case b.ResourceLink != nil:
			text = append(text, mention(b.ResourceLink.Uri))
		case b.Resource != nil && b.Resource.Resource.TextResourceContents != nil:
			file := b.Resource.Resource.TextResourceContents
			req.Context += attachment(file.Uri, file.Text)
		case b.Image != nil:
			data, err := base64.StdEncoding.DecodeString(b.Image.Data)
			if err != nil {
				return req, fmt.Errorf("an image of the prompt is not valid base64: %w", err)
			}
			req.Images = append(req.Images, model.Image{MIME: b.Image.MimeType, Data: data})
		default:
			req.Context += attachment("(unnamed)", "It is neither text nor an image, so it cannot be read.")
		}
	}
	req.Text = strings.Join(text, " ")
	return req, nil
}

// mention turns a link to a file into a tag.
func mention(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		return `@"` + u.Path + `"`
	}
	return uri
}

func attachment(name, text string) string { return fmt.Sprintf("\n\nAttachment %s:\n%s", name, text) }
