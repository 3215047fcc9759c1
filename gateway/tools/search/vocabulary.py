"""What everyday words mean in an API. General English and software words only, never one API's."""

from collections import defaultdict
from functools import cache
from typing import Literal, TypeAlias

from gateway.tools.search.words import terms

Action: TypeAlias = Literal["read", "create", "update", "delete"]

_VERBS: dict[Action, str] = {
    "read": """get list show fetch retrieve read view see display find search look lookup check count browse
        describe inspect download query print give tell compare watch
        查询 查看 获取 列出 列表 搜索 查找 显示 看看 哪些 多少 取得 一覧 検索 表示 조회 목록 검색""",
    "create": """create add make new post send submit upload register start open file write insert invite
        generate publish schedule book place issue trigger run launch spin kick put leave draft record
        创建 新建 新增 添加 增加 上传 发送 提交 注册 作成 追加 登録 送信 생성 추가 등록""",
    "update": """update edit change modify set rename patch replace move mark close reopen adjust correct fix
        alter bump raise increase decrease lower switch turn toggle enable extend overwrite configure
        修改 更新 编辑 设置 更改 改成 改为 変更 編集 수정 변경""",
    "delete": """delete remove drop destroy erase purge clear wipe revoke cancel discard trash rid uninstall
        unassign unlink detach unfollow unsubscribe unblock unlock unpin withdraw tear
        删除 删掉 移除 清空 取消 削除 삭제 제거""",
}

# The words that specs use for each action.
ACTION_WORDS: dict[Action, str] = {
    "read": "get list read retrieve fetch 查询 获取 列表",
    "create": "create add 创建 新增 添加",
    "update": "update edit modify patch set 修改 更新 编辑",
    "delete": "delete remove 删除",
}

# Each line names one thing. Commas part the spellings.
_SAME = """
repo, repository
org, organization, organisation
pr, pull request, merge request
config, configuration, cfg, conf
env, environment
auth, authentication
info, information
db, database
doc, document, documentation
msg, message
dm, direct message
app, application
admin, administrator
stats, statistics
var, variable
dir, directory, folder
img, image
pkg, package
ref, reference
perm, permission
cert, certificate
creds, credential
ns, namespace
svc, service
vm, virtual machine
"""

# A word that people use, then words that a spec may use instead.
_RELATED = """
my, me, mine, i: authenticated, current, me, self
"""


@cache
def verbs() -> dict[str, Action]:
    return {term: action for action, words in _VERBS.items() for term in terms(words)}


Phrase: TypeAlias = tuple[str, ...]


@cache
def alternatives() -> dict[Phrase, dict[Phrase, float]]:
    """For a word or phrase, the others that may stand for it, and how surely."""
    table: dict[Phrase, dict[Phrase, float]] = defaultdict(dict)
    for line in _RELATED.strip().splitlines():
        said, meant = line.split(":")
        for phrase in _phrases(said):
            table[phrase].update(dict.fromkeys(_phrases(meant), 0.6))
    for line in _SAME.strip().splitlines():
        for phrase in (group := _phrases(line)):
            table[phrase].update(dict.fromkeys(group, 0.95))
    return dict(table)


def _phrases(text: str) -> list[Phrase]:
    return [tuple(terms(phrase)) for phrase in text.split(",")]
