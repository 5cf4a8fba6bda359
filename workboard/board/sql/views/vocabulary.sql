-- What each column of each view means. This file sorts after the views' own, and so is applied after them.
do $$
declare
  meanings jsonb := $json${
    "board": {
      "id": "The row.", "title": "One line.", "kind": "feature, fix, chore, review, research, question, root or campaign.",
      "state": "inbox, ready, in_review, done, blocked or cancelled. Held is no state: see holder.",
      "priority": "From 0, the most urgent, to 4.", "repo": "Its repository, if it has one.", "labels": "Its labels.",
      "holder": "The seat with a live lease on it.", "expires_at": "When that lease ends.", "fence": "That lease's number.",
      "after": "The rows that it comes after.", "waiting_for": "Those of them that are not done.",
      "parent": "The row that it is part of.", "paths": "The files and folders that it reserves.",
      "shared": "Whether it runs alone in its repository.", "body": "The brief.", "reason": "Why it is blocked or cancelled.",
      "evidence": "What shows that it is done or in review.", "branch": "Where its work was pushed.",
      "head_commit": "The last commit that was seen there.", "pr_url": "Its pull request.",
      "brief_waiver": "Why the brief check was skipped.", "source_id": "Its id where it was imported from.",
      "extra": "Imported fields that have no column.", "revision": "Counts up with each edit.", "created_by": "Who added it.",
      "created_at": "When it was added.", "updated_at": "When it was last edited or moved.",
      "finished_at": "When it became done or cancelled.", "not_before": "Until then it is not free."},
    "budgets": {
      "vendor": "Whose quota it is.", "account": "The seats' account, or default.",
      "window_minutes": "The length of the quota's window, if known.", "left_percent": "Null once the window has reset.",
      "resets_at": "When the window resets, at the latest.", "data_at": "When the vendor produced the figure.",
      "read_at": "When it was read.", "source": "Where it was read."},
    "changes": {
      "id": "The change.", "repo": "Its repository.", "state": "open, merged, or closed once all its rows are cancelled.",
      "rows": "Its rows.", "title": "That of its first row.", "branch": "Its branch; null for a fork's.",
      "pr_url": "Its pull request.", "head": "Its last commit, as the board last saw it.",
      "authors": "The seats that may not review it.", "families": "Whose models they used.",
      "approvers": "The seats whose approval of the head counts.", "reviewers": "The seats whose approval it could use.",
      "review_rows": "Its unfinished review rows.", "waits_for": "The first of waits. Null unless it is open.",
      "waits": "The code of each thing that it waits for; or ready, if it may be merged.", "detail": "waits_for in words.",
      "since": "When one of its rows was last moved or edited.", "read_at": "When the forge was last read for it.",
      "read_error": "Why the last try to read the forge failed; null if it didn't.", "returns": "How often it was sent back.",
      "reworks": "The returns that count towards max_reworks.", "merge_refusals": "How often a merge of this head was refused.",
      "merge_refusal": "Why, the last time.", "merge_refused_at": "When that was.",
      "merge_commit": "The commit that brought it into the base.", "opened_at": "Its first release to review.",
      "closed_at": "When it was merged or closed."},
    "cycle_times": {
      "row_id": "The row.", "repo": "Its repository, if it has one.", "kind": "Its kind.",
      "created_at": "When it was added, here or on the board that it was imported from.",
      "started_at": "Its first take. Null if it was never taken here.", "finished_at": "When it became done.",
      "lead_time": "From created_at to finished_at.", "cycle_time": "From started_at to finished_at.",
      "takes": "How often it was taken. A resume is not another take."},
    "deploys": {
      "id": "The deploy.", "repo": "Its repository.", "commit": "What was deployed.", "rows": "The merged rows that it carried.",
      "seat": "Who ran it.", "started_at": "When it began.", "finished_at": "When it ended.", "outcome": "Null while it runs."},
    "dispatches": {
      "id": "The line of the log.", "at": "When it began.", "seat": "The seat that it was for.", "row_id": "The row to be sent.",
      "outcome": "refused, sending, stopped, started, not_started or unknown.", "gate": "The gate that refused or stopped it.",
      "detail": "Why, in words.", "clear": "confirmed or unconfirmed; null if no clear was sent.",
      "step": "The last step begun: clearing, pasting or submitting.", "on_its_way": "Whether the seat may still act on it.",
      "taken_by": "The seat that then took the row.", "taken_at": "When it did.", "waived": "The gates that were waived.",
      "waiver": "Why they were.", "sent_by": "Who dispatched it.", "batch": "The same for all the sends of one command.",
      "route": "How the row reached the agent: keys or launch."},
    "events": {
      "seq": "Its place in commit order.", "at": "When, by the board's clock.", "kind": "What happened, such as taken or moved.",
      "row_id": "The row, if it concerns one.", "seat": "Who did it; for a dispatch, whom it was for.",
      "data": "The details, which vary by kind."},
    "forced_releases": {
      "at": "When.", "row_id": "The row.", "forced_by": "Who forced it.", "holder": "Whose lease it was.", "reason": "Why.",
      "fence": "The lease's number.", "left_in": "The state that the row was left in.",
      "worktree": "Where the holder's work is."},
    "free_rows": {
      "id": "The row.", "kind": "Its kind.", "priority": "From 0, the most urgent, to 4.",
      "repo": "Its repository, if it has one.", "labels": "Its labels.", "needs": "What its needs:* labels ask of a seat."},
    "gate_refusals": {
      "day": "In UTC.", "gate": "The gate's name.", "refused": "Whole dispatches refused before any seat was touched.",
      "stopped": "Sends stopped at one seat, before the row id was submitted."},
    "lease_history": {
      "fence": "The number of the grant.", "seat": "Its holder.", "vendor": "The seat's vendor, as last synced.",
      "repo": "The repository of its rows, if they have one.", "rows": "Every row that it covered.",
      "granted_at": "When it began.", "ended_at": "Null while it is live.",
      "outcome": "live, released, expired, forced, handed_over, superseded (by a resume) or abandoned (the take failed).",
      "extensions": "How often it was extended."},
    "leases": {
      "fence": "The number of the grant.", "seat": "Its holder.", "unit": "Its name among a lead's several leases.",
      "rows": "The rows that it still holds.", "repo": "Their repository, if they have one.", "granted_at": "When it began.",
      "expires_at": "When it ends unless extended.", "extensions": "How often it was extended.",
      "worktree": "Null until the worktree is whole.", "branch": "The worktree's branch.", "machine": "Where it was taken.",
      "instance": "The process in the seat."},
    "ledger": {
      "row_id": "The row.", "title": "Its title.", "repo": "Its repository, if it has one.", "state": "Its state.",
      "unit": "Its lease's name.", "seat": "Its holder, or last holder.", "held": "Whether it has a live lease.",
      "phase": "plan, red, green, review, pr or drain.", "phase_at": "When the phase, or the lease, began.",
      "heartbeat_at": "The last tick, take or extension.", "worktree": "Where the work is.", "branch": "Its branch.",
      "machine": "Where the worktree is.", "fence": "Null unless held.", "expires_at": "When the lease ends. Null unless held.",
      "paths": "The files and folders that it reserves.", "shared": "Whether it runs alone in its repository.",
      "head_commit": "The last pushed commit that was seen.", "pr_url": "Its pull request.",
      "restarts": "How often the unit was restarted.", "lead_restarts": "How often its lead was.",
      "restart_reason": "Why, the last time."},
    "notes": {
      "id": "The note.", "row_id": "Its row.", "at": "When it was written.", "author": "By whom.", "text": "What it says."},
    "operator_queue": {
      "need": "question, root, human_review, stall, prompt, deploy, another reason of waits, or the kind of an alert.",
      "row_id": "The row to act on, if there is one.", "title": "Its title; for a prompt or with no row, what is the matter.",
      "repo": "Its repository, if it has one.", "seat": "Who filed it, holds it or is at the prompt.",
      "since": "When it began to wait; for a stall, its last progress."},
    "returns": {
      "at": "When.", "row_id": "A row of the change.", "commit": "The head that was sent back.",
      "cause": "changes_requested, checks_failed, conflict, gate_failed, closed, dequeued, brief_changed or other.",
      "left_in": "ready; or blocked, if it had been reworked enough.", "seat": "Who sent it back."},
    "review_rows": {
      "id": "The review row.", "row_id": "A row under review.", "change_id": "The change.", "commit": "The commit to read.",
      "for_human": "Whether only a person may take it.", "state": "The review row's state."},
    "review_waits": {
      "row_id": "The row under review.", "repo": "Its repository, if it has one.", "entered_at": "When it went into review.",
      "answered_at": "Its first verdict, or when it left review without one. Null while it waits.",
      "outcome": "approve or changes; or the state that it left for without a verdict.",
      "waited": "From entered_at to answered_at, or to now."},
    "row_counts": {
      "repo": "Null for the rows without a repository.", "state": "A held row counts under its state, which is usually ready.",
      "kind": "feature, fix, chore, review, research, question, root or campaign.", "rows": "How many. Never zero."},
    "scorecard": {
      "vendor": "That of the seat that first handed the change in.",
      "model": "The one that wrote the most in that attempt; else the seat's in the roster.",
      "merged": "How many changes were merged.", "reviewed": "How many changes have had a verdict.",
      "approved_first": "How many of those were approved at their first review.",
      "returns": "How often a change was sent back.", "returns_by_cause": "The count for each cause of the view returns.",
      "median_time": "From first take to merge.",
      "tokens_per_change": "The mean of all three kinds of token, reviews and rework included, for merged changes whose usage is known.",
      "cost_per_change": "The same in dollars, as far as vendors report them."},
    "seats": {
      "seat": "Its name.", "vendor": "Its vendor profile; human for a person.", "model": "The model that the roster gives it.",
      "effort": "The effort that the roster gives it.", "host": "Its host in the roster, if it has one.",
      "account": "Whose quota it spends, if not the default account's.", "can": "The needs:* labels that it can serve.",
      "rows": "The rows that it holds.", "name": "The same as seat."},
    "send_outcomes": {
      "day": "In UTC.", "vendor": "The seat's vendor, as last synced.",
      "sends": "The sum of started, not_started, unknown and stopped.", "started": "The seat was seen to begin.",
      "not_started": "The line stayed in the input box.",
      "unknown": "Nothing shows what came of it, or the sender never finished.", "stopped": "A gate stopped it at the seat.",
      "clears_confirmed": "Sends whose clear was seen to reset the conversation."},
    "stalls": {
      "row_id": "The row.", "title": "Its title.", "repo": "Its repository, if it has one.", "state": "ready or in_review.",
      "holder": "Null without a live lease.",
      "progress_at": "Its last take, verdict or change of state. Notes and extensions don't count.",
      "quiet_for": "The time since progress_at."},
    "throughput": {
      "day": "In UTC.", "repo": "Null for the rows without a repository.", "done": "How many rows of cycle_times became done.",
      "median_cycle_time": "From first take to done, of the rows that were taken.", "median_lead_time": "From added to done."},
    "usage": {
      "row_id": "The row that was held.", "for_row": "The row whose total has it: for a review, the row under review.",
      "fence": "The attempt's lease.", "seat": "Its holder.", "vendor": "The seat's vendor, as last synced.",
      "model": "As the vendor names it. Null if it doesn't.", "repo": "The row's repository, if it has one.",
      "started_at": "When the row was taken.", "ended_at": "When the attempt ended. Null while it lasts.",
      "input_tokens": "Those not read from a cache. Null is unknown, here and below.", "cached_tokens": "Input read from a cache.",
      "output_tokens": "Reasoning included.", "cost_usd": "Dollars, as the vendor reports them."},
    "verdicts": {
      "at": "When it was given.", "row_id": "The row under review.", "reviewer": "Who gave it.",
      "verdict": "approve or changes.", "commit": "The commit that was read."},
    "waits": {
      "row_id": "The row.", "reason": "What it waits for, as a code.",
      "actor": "Who can act: seat, row, time, forge, autopilot or operator.", "since": "When this wait began.",
      "holds_up": "How many unfinished rows wait for it, directly or not.", "message": "The reason in words.",
      "seat": "Its holder, or else the seat that the wait is about.", "awaited": "The row that it waits for; one, if there are several.",
      "until": "When the wait changes by itself, if that is known.", "repo": "Its repository, if it has one.",
      "read_at": "When seats, budgets and hosts were last read; null if never."}
  }$json$;
  entry record;
begin
  for entry in select v.key as view, c.key as name, c.value as meaning from jsonb_each(meanings) v, jsonb_each_text(v.value) c loop
    execute format('comment on column workboard.%I.%I is %L', entry.view, entry.name, entry.meaning);
  end loop;
end $$;
