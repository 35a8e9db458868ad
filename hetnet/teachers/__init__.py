"""Talk to a teacher: a language model, a program or a function that describes classes and labels documents.

Every caller goes through a `Consultation`, which keeps the budget and the journal, and cleans the replies.
"""

from hetnet.teachers.base import Reply, Request, Teacher
from hetnet.teachers.command import CommandTeacher
from hetnet.teachers.consultation import Consultation
from hetnet.teachers.function import FunctionTeacher
from hetnet.teachers.local import LocalTeacher
from hetnet.teachers.openai import OpenAITeacher
from hetnet.teachers.replies import Description
from hetnet.teachers.specs import TeacherSpec, as_teacher, check_teacher

__all__ = [
    "CommandTeacher",
    "Consultation",
    "Description",
    "FunctionTeacher",
    "LocalTeacher",
    "OpenAITeacher",
    "Reply",
    "Request",
    "Teacher",
    "TeacherSpec",
    "as_teacher",
    "check_teacher",
]
