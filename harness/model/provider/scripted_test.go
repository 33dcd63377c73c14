package provider_test

import (
	"net/http/httptest"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"free4chat-agent/harness/model/scripted"
)

// Other agents use forms of the APIs that no provider here does. They are checked
// in this package, which links the SDKs already.
func TestScriptedServerSatisfiesTheSDKsInItsOtherForms(t *testing.T) {
	server := httptest.NewServer(scripted.Handler(func(r scripted.Request) scripted.Reply {
		return scripted.Text("You said "+r.Last().Text).And("look", map[string]int{"n": 1})
	}))
	defer server.Close()
	check := func(api, text, args string) {
		if text != "You said hi" || args != `{"n":1}` {
			t.Errorf("%s: text %q, arguments %q", api, text, args)
		}
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}

	chat := openai.NewChatCompletionService(option.WithBaseURL(server.URL))
	completion, err := chat.New(t.Context(), openai.ChatCompletionNewParams{Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}})
	must(err)
	check("chat", completion.Choices[0].Message.Content, completion.Choices[0].Message.ToolCalls[0].Function.Arguments)

	messages := anthropic.NewMessageService(anthropicoption.WithBaseURL(server.URL), anthropicoption.WithAPIKey(key))
	message, err := messages.New(t.Context(), anthropic.MessageNewParams{MaxTokens: 9, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))}})
	must(err)
	check("messages", message.Content[0].Text, string(message.Content[1].Input))

	service := responses.NewResponseService(option.WithBaseURL(server.URL))
	stream := service.NewStreaming(t.Context(), responses.ResponseNewParams{Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}})
	defer stream.Close()
	var text string
	var last responses.Response
	for stream.Next() {
		text, last = text+stream.Current().Delta, stream.Current().Response
	}
	must(stream.Err())
	check("responses", text, last.Output[1].AsFunctionCall().Arguments)
}
