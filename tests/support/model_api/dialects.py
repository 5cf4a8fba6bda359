"""Each API's way of stating a conversation, a reply and the quota."""

import json
import time
import uuid

from tests.support.model_api.script import Said

HOUR = 3600
TOKENS_IN, TOKENS_OUT = 1000, 20
# Side requests want JSON with one or another of these keys: a title, or a choice of model.
SIDE_ANSWER = json.dumps({"title": "Mock title", "complexity_reasoning": "mock", "complexity_score": 1})


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def _parts(content):
    return [{"text": content}] if isinstance(content, str) else content or []


def _flat(content):
    return "\n".join(part.get("text", "") for part in _parts(content))


def _typed_events(*events):
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events)


class Anthropic:
    def refusal(self):
        return {"type": "error", "error": {"type": "rate_limit_error", "message": "Mock usage limit reached."}}

    def said(self, body):
        if not body.get("tools"):
            return []
        parts = [part for turn in body["messages"] if turn["role"] == "user" for part in _parts(turn["content"])]
        return [
            Said(_flat(part.get("content")), True) if "tool_use_id" in part else Said(part.get("text", ""))
            for part in parts
        ]

    def headers(self, quota):
        now = int(time.time())
        values = {
            "status": "rejected" if quota.spent else "allowed",
            "representative-claim": "five_hour",
            "reset": now + HOUR,
            "5h-utilization": quota.short / 100,
            "5h-reset": now + HOUR,
            "7d-utilization": quota.weekly / 100,
            "7d-reset": now + 72 * HOUR,
        }
        return {f"anthropic-ratelimit-unified-{key}": value for key, value in values.items()} | {
            "x-should-retry": "false"
        }

    def reply(self, path, body, step):
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
        message = {"id": _new_id("msg"), "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
        if not body.get("stream"):
            return message | {"content": [{"type": "text", "text": step.text}], "stop_reason": "end_turn"}
        if step.command:
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": "Bash", "input": {}}
            arguments = {"command": step.command, "run_in_background": step.background}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        elif step.tool:
            name = step.tool if step.built_in else f"mcp__workboard__{step.tool}"
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        elif step.subagent:
            block = {"type": "tool_use", "id": _new_id("toolu"), "name": "Agent", "input": {}}
            arguments = {"description": "Side job", "prompt": step.subagent, "subagent_type": "general-purpose"}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
        stop_reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
        return _typed_events(
            ("message_start", {"message": message | {"content": [], "stop_reason": None}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": stop_reason}, "usage": usage}),
            ("message_stop", {}),
        )


class OpenAI:
    def refusal(self):
        return {"error": {"type": "usage_limit_reached", "message": "Mock usage limit reached."}}

    def said(self, body):
        if body.get("text", {}).get("format"):
            return []
        return [
            Said(_flat(item["output"]), True) if "output" in item else Said(_flat(item["content"]))
            for item in body["input"]
            if "output" in item or item.get("role") == "user"
        ]

    def headers(self, quota):
        windows = {"primary": (quota.short, 5), "secondary": (quota.weekly, 7 * 24)}
        return {
            f"x-codex-{name}-{key}": value
            for name, (used, hours) in windows.items()
            for key, value in (
                ("used-percent", used),
                ("window-minutes", hours * 60),
                ("reset-at", int(time.time()) + hours * HOUR // 2),
            )
        }

    def reply(self, path, body, step):
        if step.command:
            arguments = {"cmd": step.command, "yield_time_ms": 500 if step.background else 30_000}
            if step.escalate:
                arguments |= {"sandbox_permissions": "require_escalated", "justification": "The test asks for it."}
            item = {"type": "function_call", "call_id": _new_id("call"), "name": "exec_command"}
            item["arguments"] = json.dumps(arguments)
        elif step.tool:
            item = {"type": "function_call", "call_id": _new_id("call"), "namespace": "mcp__workboard"}
            item |= {"name": step.tool, "arguments": json.dumps(step.arguments)}
        elif step.subagent:
            item = {"type": "function_call", "call_id": _new_id("call"), "namespace": "collaboration"}
            arguments = {"task_name": "side", "message": step.subagent, "fork_turns": "none"}
            item |= {"name": "spawn_agent", "arguments": json.dumps(arguments)}
        else:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step.text}]}
        response = {"id": _new_id("resp")}
        usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
        return _typed_events(
            ("response.created", {"response": response}),
            ("response.output_item.done", {"output_index": 0, "item": item | {"id": _new_id("item")}}),
            ("response.completed", {"response": response | {"usage": usage}}),
        )


class Gemini:
    def refusal(self):
        return {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Mock usage limit reached."}}

    def said(self, body):
        if not any(tool.get("functionDeclarations") for tool in body.get("tools", [])):
            return []
        parts = [part for turn in body["contents"] if turn["role"] == "user" for part in turn["parts"]]
        return [
            Said("\n".join(map(str, part["functionResponse"]["response"].values())), True)
            if "functionResponse" in part
            else Said(part.get("text", ""))
            for part in parts
        ]

    def headers(self, quota):
        return {}

    def reply(self, path, body, step):
        call = {"name": "run_shell_command", "args": {"command": step.command, "is_background": step.background}}
        if step.tool:
            call = {"name": step.tool if step.built_in else f"mcp_workboard_{step.tool}", "args": step.arguments}
        elif step.subagent:
            call = {"name": "invoke_agent", "args": {"agent_name": "generalist", "prompt": step.subagent}}
        part = {"functionCall": call} if step.command or step.tool or step.subagent else {"text": step.text}
        answer = {
            "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT},
        }
        return f"data: {json.dumps(answer)}\n\n" if ":streamGenerateContent" in path else answer


class Chat:
    """Chat completions, which report no quota."""

    def refusal(self):
        return {"error": {"type": "rate_limit_exceeded", "message": "Mock usage limit reached."}}

    def said(self, body):
        turns = body["messages"] if body.get("tools") else []
        return [
            Said(_flat(turn["content"]), turn["role"] == "tool") for turn in turns if turn["role"] in ("user", "tool")
        ]

    def headers(self, quota):
        return {}

    def reply(self, path, body, step):
        if not path.startswith("/copilot/"):
            time.sleep(2)  # as a model would: without hooks, only the screen shows that a turn began
        delta, finish = {"content": step.text}, "stop"
        if step.command or step.tool or step.subagent:
            shell = {"command": step.command, "description": "Run it"} | ({"mode": "async"} if step.background else {})
            name, arguments = (f"workboard-{step.tool}", step.arguments) if step.tool else ("bash", shell)
            if step.subagent:
                job = {"name": "side", "description": "Look", "prompt": step.subagent, "agent_type": "general-purpose"}
                name, arguments = "task", job | {"mode": "sync"}
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"index": 0, "id": _new_id("call"), "type": "function", "function": function}
            delta, finish = {"tool_calls": [call]}, "tool_calls"
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish}
        usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
        chunk = {"id": _new_id("chat"), "model": body["model"], "choices": [choice], "usage": usage}
        return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"


def for_path(path):
    """The API that a request is for. Its `reply` gives a string for a stream of events and a dict for plain JSON."""
    route = path.partition("?")[0].lower()
    endings = {"/messages": Anthropic, "/responses": OpenAI, "/chat/completions": Chat, "generatecontent": Gemini}
    return next((dialect() for ending, dialect in endings.items() if route.endswith(ending)), None)
