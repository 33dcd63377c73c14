// Package agentv1 holds the messages of agent.proto.
package agentv1

// Service is the service's full name. A method's path is /Service/Method.
const Service = "openotters.agent.v1.AgentRuntime"

//go:generate protoc --go_out=. --go_opt=paths=source_relative agent.proto
