"""What the tests do with a page in a browser."""

from axe_playwright_python.sync_playwright import Axe


def click(page, name, role="button"):
    with page.expect_event("load"):  # not any navigation, as the script also rewrites the address
        page.get_by_role(role, name=name, exact=True).click()


def enter(page):
    page.wait_for_selector(":focus")
    with page.expect_event("load"):
        page.keyboard.press("Enter")


def type_in(page, typed):
    """Fill boxes by their names, and wait for the graded preview."""
    for name, text in typed.items():
        page.fill(f"#{name}", text)
    page.wait_for_selector("#view[aria-busy=false]")


def reward(page):
    return float(page.get_attribute("#reward", "value"))


def accessibility_faults(page):
    """What axe-core finds on the page as it now is, by all its default rules: WCAG 2 and good practice."""
    found = Axe().run(page).response["violations"]
    return [(rule["id"], node["html"][:150]) for rule in found for node in rule["nodes"]]


def is_too_wide(page):
    """Charts follow a new width a few frames later, so only a page that stays too wide counts."""
    for _ in range(100):
        if page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth"):
            return False
        page.wait_for_timeout(50)
    return True
