// Package acptest provides a scripted ACP agent for tests. It is a real
// executable, steered by the text that triggers each turn: that is
// _meta.free4chat.text, or the prompt's own text without it.
//
// The text is a list of directives, separated by newlines or " && ". In an
// argument, \n is a newline. Text that holds no directive is answered with
// "You said: " and the text.
//
//	say TEXT          send TEXT as a message chunk
//	restart TEXT      the same, under a new messageId
//	think TEXT        send TEXT as a thought
//	title TEXT        name the session
//	plan A | B        send a plan, with A in progress
//	tool TITLE        show a tool call that completes
//	prompt            say the prompt's text, and how many images came with it
//	meta              say the prompt's _meta as JSON
//	env               say the environment, one NAME=value to a line
//	session           say "session=ID turn=N loaded=BOOL mode=M model=M pid=P cwd=DIR"
//	history           say the earlier triggers of the session, joined by " | "
//	edit PATH TEXT    ask with a diff, then write the file; says "edited PATH",
//	                  "rejected PATH" or "cancelled PATH"
//	run COMMAND       ask, then run it with sh; says its output, "rejected" or "cancelled"
//	exec COMMAND      run it with sh unasked, and say its output
//	permit [JSON]     ask permission, with JSON merged over the request's params;
//	                  says "chose ID" or "cancelled", after "heard JSON and " if the
//	                  answer has _meta.protoagent
//	ask TEXT | A | B  ask a question with suggestions; says "answer: X" or "no answer: ACTION"
//	form JSON         ask with this requestedSchema; says the reply as JSON
//	then DIRECTIVE    leave it for the next turn, if that has none; several take a turn each
//	both A ;; B       do two directives at once
//	touch PATH        create a file, to show how far the turn has got
//	await PATH        wait until the file exists, or the turn is cancelled
//	block             wait until the turn is cancelled
//	stubborn PATH     ignore cancels and SIGTERM, and append to the file for ever
//	spawn             start a child in a session of its own; says "child=PID"
//	crash             print "scripted crash" to stderr and exit with status 3
//	crash-once PATH   crash unless the file exists, creating it first
//	exit              end the turn, then exit at once
//	stderr TEXT       print to stderr
//	raw TEXT          print a line to stdout, with $SESSION replaced
//	chunks N          say "1 " to "N " in one write
//	flood N           send N updates of one tool call
//	huge MIB          send one message chunk of that size
//	error CODE TEXT   fail the prompt with a JSON-RPC error
//	stop REASON       end the turn with this stop reason
//	result JSON       put JSON in the result's _meta.protoagent
//	clock             say the time in Unix nanoseconds, between spaces
//	late TEXT         say TEXT 50 ms after the prompt's result
//	usage N           report N tokens read and in the window, 10 written, and $0.25
//	silent            do nothing, so that the turn is a bare end_turn
//
// The agent advertises the modes ask and auto (in which edit and run do not
// ask), the option model (small or large), and the command /status, which says
// "command: " and the prompt's text. Its flags are:
//
//	--sessions DIR  keep sessions there, and offer load and list; a load replays "OLD"
//	--resumes       offer session/resume in place of session/load
//	--set-model     offer its models by session/set_model, and not as an option
//	--auth JSON     offer these authMethods, and refuse all else until authenticate
//	--style NAME    ask, and report commands, as claude, codex or opencode does
//	--noisy         print three lines that are not ACP before the first reply
//	--fail STEP     fail a request: exit (at the start), hang (on initialize),
//	                version (speak another), login (session/new), load (session/load)
//	--meta JSON     the _meta of session/new's result
//	--log FILE      append each message that it receives, as a line
package acptest

import (
	"testing"

	"free4chat-agent/internal/testenv"
)

// Agent returns the path of the scripted agent, built from this checkout.
func Agent(tb testing.TB) string {
	tb.Helper()
	return testenv.Build(tb, "free4chat-agent/acp/acptest/scripted-agent")
}
