"""The embedded model on ten simple questions about a real Gitea, with all its tools loaded.

python -m benchmarks.small_model
"""

import asyncio
import os
import tempfile

from gateway import Agent, Gateway, GatewayError
from tests.support import backends

# Each question, the tools that could answer it, and what a right answer must hold. Model-labelled.
TASKS = [
    ("Which version is this Gitea server?", {"getVersion"}, ["1.25"]),
    ("What is the login name of the current user?", {"userGetCurrent"}, ["{owner}"]),
    ("List my repositories.", {"userCurrentListRepos"}, ["tracker"]),
    ("Is issue 8 in {owner}/tracker open or closed?", {"issueGetIssue"}, ["closed"]),
    ("Which labels exist in the repository {owner}/tracker?", {"issueListLabels"}, ["bug", "feature"]),
    ("What is the default branch of {owner}/tracker?", {"repoGet"}, ["main"]),
    ("Which labels does issue 9 in {owner}/tracker have?", {"issueGetLabels", "issueGetIssue"}, ["bug"]),
    (
        "What is the email address of the user {owner}?",
        {"userGet", "userSearch", "userListEmails"},
        ["@example"],
    ),
    ("How many open issues does {owner}/tracker have?", {"repoGet", "issueListIssues"}, ["375"]),
    ("Who created issue 5 in {owner}/tracker?", {"issueGetIssue"}, ["{owner}"]),
]


async def main() -> None:
    right = 0
    with backends.gitea() as gitea:
        owner = backends.seed_issues(gitea).owner
        async with Gateway(gitea.url, auth={"token": gitea.env["GATEWAY_TOKEN"]}) as gateway:
            for question, tools, words in TASKS:
                try:
                    answer = await Agent(gateway, "local").ask(question.format(owner=owner))
                except GatewayError as error:
                    print(f"wrong  {question}\n       {error}", flush=True)
                    continue
                called = any(result.ok and result.tool in tools for result in answer.calls)
                passed = called and all(word.format(owner=owner) in answer.lower() for word in words)
                right += passed
                made = ", ".join(
                    f"{result.tool} {result.arguments} {result.status}" for result in answer.calls
                )
                print(f"{'right' if passed else 'wrong'}  {question} ({answer.seconds:.0f} s)")
                print(f"       {made}\n       {answer[:200]!r}", flush=True)
    print(f"{right} of {len(TASKS)} made a right call and gave a right answer.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GATEWAY_HOME=home, GATEWAY_SEMANTIC="0")
        asyncio.run(main())
