//! An operator at the console.

use lazaret_integration_tests::{Reply, isolated};
use serde_json::json;

use super::browser::Browser;
use super::{API_URL, Shell, TOKEN, gateway, origin, post};

#[test]
fn operator_signs_in_watches_approves_and_revokes() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let (gateway, admin) = gateway(world);
        let (sandbox, other) = (admin.sandbox(""), admin.sandbox(""));
        sandbox.fetch(&[&format!("{API_URL}early")]);

        browser.run(&format!("await page.goto('{}')", admin.url));
        let sign_in = |token| {
            format!("await page.fill('#token', '{token}'); await page.press('#token', 'Enter')")
        };
        browser.run(&sign_in("wröng"));
        browser.sees("#sign-in-error", "not the admin token");
        browser.run(&sign_in(TOKEN));
        browser.sees(".row", "/early");

        other.fetch(&[&format!("{API_URL}other")]);
        sandbox.fetch(&[
            "-H",
            &format!("x-api-key: {}", sandbox.env["API_KEY"]),
            "https://paste.example/leak",
        ]);
        sandbox.fetch(&["-H", "x-api-key: someone-elses", API_URL]);
        browser.sees("#alerts button", "secret_misuse");
        assert!(browser.sees("#totals div", "Allowed").ends_with('2'));
        browser.run("await page.locator('#bars i[style*=max]').first().waitFor()");
        browser.run("await page.locator('#filters label', {hasText: 'Refused'}).click(); await count('.row', 2)");
        browser.run(
            "await page.fill('#search', 'PASTE'); await count('.row', 1); await page.click('.row')",
        );
        browser.sees(".row dd", &sandbox.id);
        browser.press("Resume");
        browser.run(
            "await page.fill('#search', ''); await page.locator('#filters label').first().click()",
        );

        for (button, status) in
            [("Deny", " 403"), ("Allow once", " 200"), ("For this sandbox", " 200")]
        {
            let curl = post(sandbox.command("curl"), "/issues");
            browser.sees(".question", "POST https://api.example.com/issues");
            assert_eq!(browser.run("return page.title()"), "(1) Lazaret");
            browser.press(button);
            assert!(curl.wait().stdout.ends_with(status), "{button}");
            browser.run("await count('.question', 0)");
        }

        browser.run("await page.click('#alerts button')");
        browser.sees("#budgets", "of 1 MiB");
        assert!(!browser.sees("#events", "/early").contains("/other"));
        browser.press("Revoke");
        browser.run("await page.fill('#why', 'leaking'); await page.press('#why', 'Enter')");
        browser.sees("#detail-revoked", "leaking");
        assert!(sandbox.fetch(&[API_URL]).contains("quarantined"));
        browser.run("await page.reload()");
        browser.run("await page.click('#reinstate')");
        browser.sees("#notice", "Reinstated");
        assert!(sandbox.fetch(&[API_URL]).ends_with("hello"));

        drop(gateway);
        browser.sees("#link", "Disconnected");
        browser.sees(".row", "/early");
        browser.assert_clean(&admin);
    });
}

#[test]
fn link_of_a_run_opens_its_console_where_a_refusal_is_granted() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        world.https("docs.example.com", |_| Reply::ok("docs"));
        let mut shell = Shell::start(world, &["--console"]);
        let line = shell.process.wait_for_stderr("console at ");
        let link = line.split_whitespace().last().unwrap();
        browser.run(&format!("await page.goto('{link}'); await text('#link', 'Live')"));
        assert_eq!(browser.run("return page.url()"), json!(link.split('#').next()));

        shell.run("curl -s https://docs.example.com/guide/a");
        browser.run("await page.fill('.question textarea', 'GET docs.example.com/guide/**')");
        browser.press("Grant");
        browser.sees("#notice", "Granted");
        assert_eq!(shell.run("curl -s https://docs.example.com/guide/b"), "docs");
        assert!(shell.run("curl -s https://docs.example.com/other").contains("not_allowed"));

        browser.press("Sign out");
        browser.run("await page.locator('#token').waitFor()");
        assert_eq!(browser.run("return page.evaluate(() => sessionStorage.length)"), 0);
    });
}

#[test]
fn console_of_an_agent_saves_its_answers() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        world.https("docs.example.com", |_| Reply::ok("docs"));
        let mut shell =
            Shell::of(world.lazaret(&["agent", "--console"]).env("SSL_CERT_FILE", world.ca_file()));
        let line = shell.process.wait_for_stderr("console at ");
        let link = line.split_whitespace().last().unwrap();
        browser.run(&format!("await page.goto('{link}'); await text('#link', 'Live')"));

        for (host, button, notice) in [
            ("docs", "This project", "Allowed in this project"),
            ("ads", "Never", "Denied everywhere"),
        ] {
            shell.run(&format!("curl -s https://{host}.example.com/"));
            browser.sees(".question", &format!("{host}.example.com"));
            browser.press(button);
            browser.sees("#notice", notice);
        }

        assert!(shell.run("curl -s https://ads.example.com/").contains("denied_by_rule"));
        let later = world.lazaret(&["agent", "curl", "-s", "https://docs.example.com/"]);
        assert_eq!(later.env("SSL_CERT_FILE", world.ca_file()).ok(), "docs");
    });
}

#[test]
fn open_page_gets_the_last_events_of_a_run_and_how_it_ended() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let monitor = "monitor: {secret_misuse: {action: kill}}\n            limits:";
        world.policy(&super::policy(world, "").replace("limits:", monitor));
        let killed = format!("curl -s -H 'x-api-key: someone-elses' {API_URL}last; sleep 600");
        for (last, ending) in
            [(format!("curl -s {API_URL}last; exit 3"), "exit 3"), (killed, "exit 137")]
        {
            let script = format!("read line; curl -s {API_URL}first; {last}");
            let mut run = world.run(&["--console", "--", "sh", "-c", &script]).spawn();
            let line = run.wait_for_stderr("console at ");
            let link = line.split_whitespace().last().unwrap();
            browser.run(&format!("await page.goto('{link}'); await text('#link', 'Live')"));
            drop(run.take_stdin());
            run.wait();
            browser.sees("#link", &format!("Ended with {ending}"));
            browser.sees(".row", "/first");
            browser.sees(".row", "/last");
        }
        browser.sees("#alerts button", "killed");
    });
}

#[test]
fn newest_of_many_refusals_can_be_granted() {
    isolated(|world| {
        let Some(mut browser) = Browser::launch(world, "1") else { return };
        origin(world);
        let mut shell = Shell::start(world, &["--console"]);
        let line = shell.process.wait_for_stderr("console at ");
        shell.run(&format!("curl -s -XPUT -o /dev/null '{API_URL}item-[1-26]' | wc -c"));
        browser.run(&format!("await page.goto('{}')", line.split_whitespace().last().unwrap()));
        browser.run(
            "await page.locator('.question', {hasText: 'item-26'}).getByText('Grant').click()",
        );
        browser.sees("#notice", "item-26");
        assert_eq!(shell.run(&format!("curl -s -XPUT {API_URL}item-26")), "hello");
    });
}
