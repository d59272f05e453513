"""Imported once by the server that tests fork from. It does what every run would otherwise do first."""

import gc
import pkgutil
from importlib import import_module
from importlib.resources import files

import anthropic
import genai_prices
import openai

import mergejudge
from mergejudge.agents.base import prompt as agents_prompt
from mergejudge.core.values import Value
from mergejudge.judge.voter import prompt as judges_prompt
from mergejudge.report import html, markdown

LIBRARIES = ("anyio._backends._asyncio", "docker", "github", "httpcore2", "junitparser", "openpyxl", "psutil", "pytest")
PROGRAMS = ("__main__", "browser", "restore_checkout")  # they run when they are imported, or elsewhere


def _subclasses(cls):
    return [each for child in cls.__subclasses__() for each in (child, *_subclasses(child))]


def _compile(templates, package, folder, suffix=""):
    for file in files(package).joinpath(folder).iterdir():
        if file.name.endswith(".j2"):
            templates.get_template(file.name.removesuffix(suffix))


own = [module.name for module in pkgutil.walk_packages(mergejudge.__path__, "mergejudge.")]
for name in (*LIBRARIES, *(name for name in own if not name.endswith(PROGRAMS))):
    import_module(name)
for model in _subclasses(Value):
    model.model_rebuild()

_compile(markdown._templates(), "mergejudge.report", "templates")
_compile(html._template().environment, "mergejudge.report", "page")
_compile(agents_prompt._templates, "mergejudge.agents", "prompts", ".j2")
_compile(judges_prompt._templates, "mergejudge.judge", "prompts", ".j2")

genai_prices.calc_price(genai_prices.Usage(input_tokens=1), "gpt-4.1", provider_id="openai")
anthropic.AsyncAnthropic(api_key="unused")
openai.AsyncOpenAI(api_key="unused")
gc.freeze()  # or each fork's collector would copy all of this
