"""Writes the plugin that calls `bet hook` for opencode, which has no command hooks."""

from __future__ import annotations

import json
import re

from .table import CLIENTS
from .values import strings

_MARK = "// Written by `bet install opencode`."
_BODY = """\
const PATIENCE_MS = 30000

// Resolves to what bet printed. Never rejects: opencode takes an exception from a plugin as a refusal of the tool call.
function run(payload) {
  return new Promise((resolve) => {
    const text = JSON.stringify(payload)
    const child = spawn(COMMAND[0], COMMAND.slice(1), { stdio: ["pipe", "pipe", "ignore"], windowsHide: true })
    const timer = setTimeout(() => {
      resolve()
      child.kill("SIGKILL")
    }, PATIENCE_MS)
    let printed = ""
    const finish = () => {
      clearTimeout(timer)
      resolve(printed)
    }
    child.on("error", finish).on("close", finish)
    child.stdout.setEncoding("utf8").on("data", (chunk) => (printed += chunk))
    child.stdin.on("error", () => {}).end(text)
  }).catch(() => {})
}

const quietly = (hook) => async (input, output) => {
  try {
    return await hook(input, output)
  } catch {}
}

export const BetPlugin = async (context) => {
  const calls = new Map() // the calls under way, since their input is not always given again at the end
  const tops = new Map() // for a subagent's session, the session that the user started

  const send = (event, session, fields) => {
    const ids = tops.has(session) ? { session_id: tops.get(session), agent_id: session } : { session_id: session }
    return run({ hook_event_name: event, ...ids, cwd: context?.directory, ...fields })
  }

  // Resolves to what bet has to tell the model, if anything.
  const ask = async (event, session, fields) => JSON.parse((await send(event, session, fields)) || "{}").context

  const end = async (session, id, fields) => {
    const call = calls.get(`${session} ${id}`)
    if (calls.delete(`${session} ${id}`)) return ask("tool.execute.after", session, { ...call, ...fields })
  }

  const begin = quietly(async ({ tool, sessionID, callID }, output) => {
    if (READ_ONLY.includes(tool)) return
    const call = { tool_name: tool, tool_use_id: callID, tool_input: output?.args }
    calls.set(`${sessionID} ${callID}`, call)
    return JSON.parse(await send("tool.execute.before", sessionID, call))
  })

  return {
    "tool.execute.before": async (input, output) => {
      const answer = await begin(input, output)
      if (answer?.decision !== "deny") return
      calls.delete(`${input.sessionID} ${input.callID}`)
      throw new Error(answer.reason)
    },
    "tool.execute.after": quietly(async ({ sessionID, callID }, result) => {
      const isText = typeof result?.output === "string" // an MCP tool's result is a list of blocks instead
      const isCommand = isText && calls.get(`${sessionID} ${callID}`)?.tool_name === "bash"
      const tool_response = isCommand ? { output: result.output, exit: result.metadata?.exit } : undefined
      const takes_context = isText || Array.isArray(result?.content)
      const text = await end(sessionID, callID, { takes_context, tool_response })
      if (text && isText) result.output += `\\n\\n${text}`
      else if (text) result.content.push({ type: "text", text })
    }),
    "chat.message": quietly(async ({ sessionID, model }, { message, parts }) => {
      if (tops.has(sessionID)) return
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const [prompt, last] = [typed.map((part) => part.text).join("\\n"), parts.at(-1)]
      const fields = { prompt, model: (model ?? message?.model)?.modelID, takes_context: Boolean(last?.id) }
      const text = await ask("chat.message", sessionID, fields)
      // Parts are ordered by id, and the user is not shown a synthetic one.
      const place = { id: `${last.id}bet`, sessionID, messageID: last.messageID }
      if (text) parts.push({ ...place, type: "text", text, synthetic: true })
    }),
    event: quietly(async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties
      if ((type === "session.created" || type === "session.updated") && info.parentID) {
        tops.set(info.id, tops.get(info.parentID) ?? info.parentID)
      } else if (type === "message.part.updated" && part.type === "tool" && part.state.status === "error") {
        await end(part.sessionID, part.callID) // a tool that throws gets no tool.execute.after
      } else if (type === "session.idle") {
        await send("session.idle", sessionID)
      }
    }),
  }
}
"""


def source(command: list[str]) -> str:
    return (
        f"{_MARK} Running that again replaces this file.\n"
        'import { spawn } from "node:child_process"\n\n'
        f"const COMMAND = {json.dumps(command)}\n"
        f"const READ_ONLY = {json.dumps(CLIENTS['opencode'].reads.split())}\n"
        f"{_BODY}"
    )


def is_bets(text: str) -> bool:
    return _MARK in text


def command(text: str) -> list[str]:
    """Return the command in bet's plugin, even a reformatted one, or an empty list."""
    from .jsonc import JsonText

    found = re.search(r'const COMMAND = (\[(?:"(?:[^"\\]|\\.)*"|[\s,])*\])', text)
    try:
        return strings(JsonText(f'{{"words": {found[1]}}}').data["words"]) if found and is_bets(text) else []
    except ValueError:
        return []
