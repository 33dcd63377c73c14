// Package interop tests the binary against other makers' programs: real coding
// agents, driven by a scripted model, and real ACP and MCP clients. Its tests
// have the build tag interop; run them with "make interop".
package interop
