"""File a schedule's plan when its time has come."""

from datetime import datetime

from workboard.board import intake
from workboard.board.intake import ScheduleRecord
from workboard.core.roster.model import PlanSchedule
from workboard.core.units import to_second
from workboard.workflows.intake import plans
from workboard.workflows.intake.plan_file import Plan, read_plan
from workboard.workflows.work.session import Session


def due_at(schedule: PlanSchedule, record: ScheduleRecord | None) -> datetime | None:
    """Find the first of its times since it was last filed. None if the board has yet to hear of these times."""
    return schedule.next_after(record.since) if record and record.times == schedule.times else None


def _plan_of(session: Session, schedule: PlanSchedule) -> Plan:
    return read_plan(plans.load(schedule.plan), session.roster, schedule.set, schedule.repo)


def begin(session: Session, schedule: PlanSchedule) -> None:
    """Count a schedule's times from now. Its plan is read first, so that a fault shows before it is due."""
    _plan_of(session, schedule)
    intake.begin_schedule(session.board, schedule.name, schedule.times)


def run(session: Session, schedule: PlanSchedule, due: datetime) -> int | None:
    """File the run that is due, and return its campaign. None if it was filed already, or the last is unfinished."""
    filing = plans.prepare(session, _plan_of(session, schedule), f"schedule:{schedule.name}:{to_second(due)}")
    return intake.run_schedule(session.board, schedule.name, due, filing)
