"""The words that the offline judge knows, in English and Chinese."""

from __future__ import annotations


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words("""
    a an the this that these those some any all each every both other another such same own
    i me my mine you your yours he him his she her hers it its we us our they them their theirs user
    myself yourself himself herself itself ourselves themselves oneself someone something
    am is are was were be been being have has had having do does did doing done
    will would shall should can could may might must get gets got gotten getting
    of in on at to for from by as into onto about over through up out off down around towards toward
    during within across upon per via than so if then there here what how why too also just very really
    quite still now currently recently already even well lot lots much many more most various
    likely probably possibly presumably maybe perhaps approximately roughly
    yes yeah sure okay ok thing things kind type way
    based according memory memories note notes record records conversation conversations
    remember recall said say says told tell mention mentioned mentions named called
""")
"""Words that carry no part of an answer. The last few are how an assistant names its source."""

LIGHT_VERBS = _words("go make take feel think seem look want")
"""Verbs with little meaning of their own, as in "went hiking", so a reply may leave them out."""

QUALITIES = _words("""
    red orange yellow green blue purple pink brown black white gray grey blond blonde gold silver
    left right north south east west upper lower front back short tall big small bigger smaller
    older younger oldest youngest male female wooden leather metal plastic glass electric acoustic
""")
"""Words that tell one thing from another of its kind, so a reply may not leave them out."""

PREPOSITIONS = _words("of in on at to for from by as into onto about over through with during since until")

_OPPOSITES = """
    on / off
    in into inside / out outside
    to into toward towards / from
    for / against
    up upward rose risen raised increased higher grew / down downward fell fallen lowered decreased dropped
    over above more most atleast greater exceeds > ≥ / under below less fewer least atmost < ≤
    before earlier early ahead / after later late behind
    ago / hence later
    since / until till
    with / without
    plus positive / minus negative
    开 / 关
    上 升 涨 增 / 下 降 跌 减
    多 超 / 少
    前 早 / 后 後 晚
    进 入 / 出
"""
OPPOSITES = [tuple(map(_words, line.split("/"))) for line in _OPPOSITES.strip().splitlines()]
"""Words of direction and comparison, in pairs of groups."""

MUTUAL = "meet marry date join friend sibling cousin neighbor neighbour colleague near next versus vs equal"
"""What holds both ways: if Ann met Bob, Bob met Ann."""

_ALIKE = """
    i me my / you your / he him his / she her / we us our / they them their / to - – → /
    is am are was were 是 / has have had / and or plus but while whereas , . ; & 、 。 和 与 或
"""
SAME_IN_A_FRAME = {word: group[0] for group in map(str.split, _ALIKE.split("/")) for word in group}
"""Small words and signs that count as one when the order of two texts is compared."""

HAN_FUNCTION_WORDS = _words("""
    的 了 是 在 我 你 您 他 她 它 们 吗 呢 吧 啊 也 都 就 还 很 要 会 过 着 有 这 那 个 只 把 被 给 对
    现在 目前 已经 用户 根据 记忆 记录 记得 提到 什么 应该 可能 大概 好的 名叫 叫
""")

NEGATIONS = _words("not no never neither nor without nothing none hardly instead rather 不 没 未 并非 从不")
HAN_NOT_NEGATIONS = _words("不错 不过 不仅 不但 不少 未来")
FORMERLY = _words("formerly previously originally 以前 之前 曾经 原来 原先")

ALTERNATIVES = _words("or 或 或者 还是")
CONJUNCTIONS = _words("and plus & 、 和 与 及 以及 还有") | ALTERNATIVES
ELABORATIONS = _words("""
    with like including which who whom whose where when because since while especially specifically
    particularly but though although 因为 比如 例如 但是 但
""")
"""What follows one of these tells more about an item, and is no new item."""

_FORMS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children kid kids, choose chose chosen, come came, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, father dad, feel felt, find found,
    fly flew flown, foot feet, forget forgot forgotten, give gave given, go went gone goes,
    grandfather grandpa, grandmother grandma, grow grew grown, hear heard, hold held, keep kept,
    know knew known, lead led, learn learnt, lose lost, make made, man men, meet met, mother mom mum,
    pay paid, person people folks individuals, photo photograph photographs picture pictures pic pics,
    ride rode ridden, run ran, see saw seen, sell sold, send sent, sing sang sung, sleep slept,
    speak spoke spoken, spend spent, swim swam, take took taken, teach taught, think thought,
    throw threw thrown, wear wore worn, win won, woman women, write wrote written,
    color colour colours, favorite favourite, gray grey, center centre, theater theatre,
    kilometer km kilometre kilometres, kilogram kg, minute min mins, hour hr hrs
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _FORMS.split(",")) for form in forms}
"""Irregular forms and other spellings, which a stemmer cannot join."""

SIMPLIFIED = str.maketrans(
    "們嗎還會過著這個給對現經戶據記憶錄麼應該沒並從錯僅來與為無確斷訊資說訴許計兩萬億號點鐘週禮歲條張輛塊樓層顆門間隻幾樣覺",
    "们吗还会过着这个给对现经户据记忆录么应该没并从错仅来与为无确断讯资说诉许计两万亿号点钟周礼岁条张辆块楼层颗门间只几样觉",
)
"""The traditional forms of the characters that the judge's rules use."""
