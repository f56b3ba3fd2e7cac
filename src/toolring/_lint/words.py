"""Which words of a description carry meaning. In a language that is not listed here, every word counts."""

import re
import unicodedata


def word_set(text: str) -> set[str]:
    return set(text.split())


GRAMMAR = word_set("""a an the this that these it its their s is are be of for to from with and or in on at by as into
    if when you your can will which one some any given specified specific provided certain based using about matching
    relevant data info information details up un una el la de para une le des pour ein eine der das für zum
    一个 一個 一款 某个 这个 这是 用于 用於 用来 可以 进行 進行 指定 给定 根据 通过 信息 資訊 数据 資料 情况 详情
    的 是 和 并 与 或 了 对 该 此 データ 情報""")
# These words are used in place of saying what a tool does.
HEDGES = word_set("""tool helper utility utilities wrapper stuff thing things something various misc miscellaneous
    handle handles handling manage manages management managing operations related functionality deals interacts
    herramienta cosas outil choses werkzeug dinge ferramenta инструмент 도구 도구입니다
    工具 助手 辅助 功能 东西 事情 各种 各種 各类 一些 相关 相關 操作 ツール""")
# These words are true of every tool.
GENERAL = word_set("""use used uses do does doing perform performs performing process processes processing work works
    working help helps run runs execute executes get gets fetch fetches retrieve retrieves return returns provide
    provides what says function input inputs output result results value values operation action
    actions need needed necessary appropriate useful simple basic general generic powerful flexible handy
    easy very all another kind kinds different several other etc allows lets todo tbd fixme description here goes
    执行 執行 处理 處理 获取 獲取 返回 结果 输入 帮助 提供 实用 有用 好用 通用 简单 强大 非常 函数 内容 需要
    必要 相应 管理 做 很 処理 便利""")
SYNONYM_GROUPS = (
    "get fetch retrieve return obtain show check provide read load 获取 獲取 查询 查詢 查看 返回",
    "search find look lookup query 搜索 查找 检索 搜寻",
    *("delete remove erase 删除 移除", "create add new 创建 新建 添加 新增", "update modify edit change 更新 修改"),
    *("calculate compute calc 计算", "document doc documentation 文档", "current now latest 当前 现在 目前 实时"),
    *("city town location place 城市 地点", "web internet online 互联网 网络", "email mail 电子邮件 邮件"),
    *("folder directory dir 文件夹 目录", "send dispatch 发送", "customer client 客户 顾客"),
)
SYNONYMS = {word: group.split()[0] for group in SYNONYM_GROUPS for word in group.split()}

HAN = "\u3400-\u9fff"
HIRAGANA = "\u3041-\u309f"  # Hiragana is ignored, since it mostly writes endings and particles.
WORD = re.compile(f"[{HAN}]+|[^\\W_{HAN}{HIRAGANA}]+")
# Chinese has no spaces, so it is cut at the words that are listed above.
_UNSPACED = [word for word in (*GRAMMAR, *HEDGES, *GENERAL, *SYNONYMS) if re.match(f"[{HAN}ァ-ー]", word)]
KNOWN = re.compile("|".join(sorted(_UNSPACED, key=len, reverse=True)))


def split(text: str) -> list[str]:
    """The words of a sentence or of a name, in lower case."""
    spaced = KNOWN.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))
    return WORD.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", spaced).lower())


def keywords(text: str) -> frozenset[str]:
    """The meaningful words of a text, with plurals and synonyms unified. "A to B" differs from "B to A"."""
    found, towards = set(), ""
    for word in split(text):
        if word in GRAMMAR:
            towards = ">" if word in ("to", "into") else towards
        elif word not in SYNONYMS and re.match(f"[{HAN}].", word):
            found |= {word[at : at + 2] for at in range(len(word) - 1)}
        else:
            single = re.sub("(?<=ch|sh)es$|(?<=..[^s])s$", "", re.sub("ies$", "y", word))
            found.add(towards + SYNONYMS.get(single, single))
            towards = ""
    return frozenset(found - {"get"})
