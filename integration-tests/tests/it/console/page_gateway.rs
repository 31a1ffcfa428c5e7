//! The console of a gateway: after a restart, among many sandboxes, and with two replicas.

use lazaret_integration_tests::{Gateway, World, isolated};

use super::browser::Browser;
use super::{API, API_URL, Admin, TOKEN, gateway, origin, policy, post};

#[test]
fn revoked_sandbox_is_still_listed_after_a_restart_and_can_be_reinstated() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let (first, admin) = gateway(world);
        let id = admin.sandbox(r#"{"labels": {"job": "81"}}"#).id;
        admin.post(&format!("/v1/sandboxes/{id}/revoke"), r#"{"why": "leaking"}"#);
        admin.post("/v1/revocations", r#"{"labels": {"job": "82"}}"#);
        drop(first);

        let (_second, admin) = gateway(world);
        browser.open(&admin);
        assert!(browser.sees("#sandboxes button", &id).contains("revoked"));
        browser.sees("#revocations", "leaking");
        browser.press("Reinstate");
        browser.sees("#notice", "Reinstated");
        browser.sees("#revocations", "All with job=82");
        browser.press("Lift");
        browser.run("await page.locator('#revocations-section').waitFor({state: 'hidden'})");
        assert_eq!(admin.get("/v1/revocations")["total"], 0);
        browser.assert_clean(&admin);
    });
}

#[test]
fn refusal_shows_the_rule_that_would_allow_it_and_is_found_by_its_url() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let (_gateway, admin) = gateway(world);
        let (sandbox, url) = (admin.sandbox(""), format!("https://{API}:443/Items/7?force=1"));
        sandbox.fetch(&["-XPUT", &url]);
        sandbox.fetch(&[API_URL]);
        browser.open(&admin);
        browser.run(&format!("await count('.row', 3); await page.fill('#search', 'PUT {url}'); await count('.row', 1)"));
        browser.run("await page.click('.row')");
        browser.sees(".row dl", &format!("PUT {API}/Items/7"));
        browser.press("Show its sandbox");
        browser.sees("#detail-about", &sandbox.id);

        // More lines of one kind than the memory holds.
        admin.post_often("/v1/sandboxes", "", 1001);
        browser.run("await page.fill('#search', 'nowhere.example')");
        browser.sees("#events-note", "Older events are only in the audit trail");
    });
}

#[test]
fn sandbox_with_many_refusals_stands_out_among_many_and_can_be_searched_for() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let (_gateway, admin) = gateway(world);
        let noisy = admin.sandbox(r#"{"labels": {"job": "noisy"}}"#);
        noisy.command("curl").args(["-s", "-XPUT", &format!("{API_URL}[1-400]")]).output();
        admin.post_often("/v1/sandboxes", "", 158);
        let quiet = admin.sandbox(r#"{"labels": {"job": "needle"}}"#);
        browser.open(&admin);
        let first = browser.sees("#sandboxes button", "");
        assert!(first.contains(&noisy.id) && first.contains("400 refused · 1 alert"), "{first}");
        browser.run("await page.selectOption('#sandbox-order', 'recent')");
        browser.run("await page.locator('#sandboxes button', {hasText: 'noisy'}).waitFor({state: 'detached'})");
        browser.run(
            "await page.fill('#sandbox-search', 'NEEDLE'); await count('#sandboxes button', 1)",
        );
        browser.sees("#sandboxes button", &quiet.id);
    });
}

#[test]
fn page_says_what_really_happened() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let (_gateway, admin) = gateway(world);
        let sandbox = admin.sandbox("");
        browser.open(&admin);
        let allowed = post(sandbox.command("curl"), "/twice");
        browser.run("await button('Allow once').dblclick()");
        assert!(allowed.wait().stdout.ends_with(" 200"));
        browser.run("await count('.question', 0)");
        browser.sees("#notice", "Allowed once");
        let answers =
            browser.run("return seen.requests.filter((url) => url.endsWith('/answer')).length");
        assert_eq!(answers, 1);

        let denied = post(sandbox.command("curl"), "/denied");
        browser.press("Deny");
        denied.wait();
        browser.sees(".row", "not_approved");
        browser.run("await page.locator('#filters label', {hasText: 'Allowed'}).click(); await count('.row', 1)");
        browser.sees(".row", "/twice");

        let brief = admin.sandbox("");
        brief.fetch(&["-H", "x-api-key: someone-elses", API_URL]);
        admin.call("DELETE", &format!("/v1/sandboxes/{}", brief.id), "");
        browser.run("await page.click('#alerts button')");
        browser.sees("#detail-about", "has ended");
        assert_eq!(browser.run("return page.isVisible('#overview')"), false);

        world.policy("tasks: [");
        browser.sees("#link", "reload failed");
        world.policy(&policy(world, ""));
        browser.sees("#link", "Live");
    });
}

#[test]
fn narrow_window_and_keyboard_reach_what_matters() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let (_gateway, admin) = gateway(world);
        let sandbox = admin.sandbox("");
        sandbox.command("curl").args(["-s", &format!("{API_URL}[1-200]")]).output();
        admin.post_often("/v1/sandboxes", "", 100);
        let held = post(sandbox.command("curl"), "/issues");
        browser.open(&admin);
        let tabs = browser.run(
            "await page.locator('.question button:enabled').first().waitFor();
             for (let tabs = 1; ; tabs++) {
               await page.keyboard.press('Tab');
               if (await page.evaluate(() => document.activeElement.textContent) === 'Allow once') return tabs;
             }",
        );
        assert!(tabs.as_u64() <= Some(6), "{tabs}");
        browser.run("await page.keyboard.press('Enter')");
        assert!(held.wait().stdout.ends_with(" 200"));

        browser.run("await page.setViewportSize({width: 420, height: 500}); await page.click('#sandboxes button')");
        browser.run(
            "await page.waitForFunction(() => {
               const { top, height } = document.querySelector('#detail-name').getBoundingClientRect();
               return height > 0 && top >= 0 && top + height <= innerHeight;
             })",
        );
        assert_eq!(
            browser.run(
                "return page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)"
            ),
            true
        );
    });
}

fn replica<'w>(world: &'w World, name: &str, policy: &str) -> (Gateway<'w>, Admin<'w>) {
    let serve =
        world.lazaret(&["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0", "--explain"]);
    let serve =
        serve.args(["--valkey=redis://127.0.0.1", "--replica-name", name, "--policy", policy]);
    let gateway = Gateway::start(world, serve.env("LAZARET_ADMIN_TOKEN", TOKEN));
    let admin = Admin::of(world, &gateway.process, TOKEN);
    (gateway, admin)
}

#[test]
fn console_of_one_replica_answers_and_revokes_at_the_other() {
    isolated(|world| {
        let (Some(mut browser), Some(_valkey)) = (Browser::launch(world, "1"), world.valkey(&[]))
        else {
            return;
        };
        origin(world);
        world.lazaret(&["ca", "init"]).ok();
        world.write("copy.yaml", world.read("lazaret.yaml"));
        let (_first, here) = replica(world, "first", "lazaret.yaml");
        let (_second, there) = replica(world, "second", "copy.yaml");
        let sandbox = there.sandbox("");
        browser.open(&here);
        browser.sees("#policy", "first of 2 replicas");
        browser.sees("#events-note", "replica first");

        let held = post(sandbox.command("curl"), "/issues");
        browser.press("Allow once");
        assert!(held.wait().stdout.ends_with(" 200"));
        browser.run("await page.click('#sandboxes button')");
        browser.sees("#budgets div", "Requests1");
        browser.press("Revoke");
        browser.run("await page.press('#why', 'Enter')");
        lazaret_integration_tests::wait_until("the refusal", || {
            sandbox.fetch(&[API_URL]).contains("quarantined")
        });

        world.write("copy.yaml", world.read("lazaret.yaml") + "# changed\n");
        browser.sees("#link", "different policies");
        browser.assert_clean(&here);
    });
}

#[test]
fn pod_is_named_by_its_account_and_its_try_for_the_metadata_is_an_alert() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        let decoy = world.decoy("169.254.169.254:80");
        let (_cluster, gateway) = crate::gateway::accounts::start_with(world, |serve| {
            serve.args(["--admin", "127.0.0.1:0"]).env("LAZARET_ADMIN_TOKEN", TOKEN)
        });
        let token = crate::gateway::accounts::token("ci:agent", "job-x7", 600, "good");
        let proxy = format!("http://lazaret:{token}@{}", gateway.address);
        world.command("curl").args(["-s", "--proxy", &proxy, "http://169.254.169.254/"]).ok();
        assert_eq!(decoy.connections(), 0);

        browser.open(&Admin::of(world, &gateway.process, TOKEN));
        browser.sees("#alerts button", "metadata_attempt");
        browser.run("await page.click('#alerts button')");
        browser.sees("#detail-about", "service account ci/agent, pod job-x7");
        browser.sees(".row", "metadata_blocked");
        assert!(browser.sees("#budgets div", "Alerts").ends_with('1'));
    });
}
