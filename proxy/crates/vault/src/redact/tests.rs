use proptest::prelude::*;

use super::*;

fn shown(line: &str) -> String {
    redact_dotenv(line, |_, _| None).text[HEADING.len()..].trim_end().replace(DUMMY, "…")
}

#[test]
fn settings_stay_as_they_are_written() {
    let lines = "PORT=3000 NODE_ENV=development DEBUG=true DB_HOST=db.internal DB_USER=app TZ=Europe/Berlin \
        AWS_REGION=eu-west-1 OPENAI_MODEL=gpt-4o-mini TOKEN_TTL=3600 MAX_TOKENS=4096 EMPTY_KEY= \
        JWT_ALGORITHM=HS256 UPLOADS=./var/uploads APP_NAME=\"MyApp\" REQUEST_TIMEOUT=30s RATE=0.25 \
        REDIS_URL=redis://localhost:6379/0 API_URL='https://api.example.com/v1' AUTH_ENABLED=false \
        NEXTAUTH_URL=http://localhost:3000/api/auth PUBLIC_KEY=${OTHER} DATABASE_URL=sqlite:///db.sqlite3 \
        CORS_ORIGINS=http://localhost:3000,https://app.example.com MAIL_FROM=noreply@example.com \
        NEO4J_URI=neo4j://localhost:7687 WEB3AUTH_ENABLED=true CLAUDE_CODE_MAX_OUTPUT_TOKENS=128000 \
        ANTHROPIC_MODEL=claude-opus-4-6[1m] MAX_UPLOAD=1073741824 RUST_LOG=app=debug BIND=0.0.0.0 \
        ALLOWED_ORIGINS='[\"http://localhost:3000\"]' REDIS_ADDR=localhost:6379 \
        MCP_URL=https://mcp.example.com/mcp?features=docs";
    for line in lines.split_whitespace() {
        assert_eq!(shown(line), line);
    }
}

#[test]
fn keys_and_what_is_in_doubt_become_the_dummy() {
    let lines = "DB_PASSWORD=postgres JWT_SECRET=development PIN=1234 apiKey=short FOO=hunter2 \
        MASTER=correct-horse-battery CLIENT_ID=a1b2-c3d4-e5f6-a7b8 ACCOUNT=4111111111111111 \
        APP_NAME=xKqPzRtWbNmL SERVER=root:hunter@db SMTP_PASS=/letmein TWILIO_SID=AC12 CODE=123456 \
        SMTPPASS=48213 NEO4J_PASSWORD=letmein DB_HOST=password=letmein ORIGINS=[https://a:b@c] \
        BYPASS_CODE_PROD=1234 ACCESS_CODE_ID=48213 API_USER=admin:letmein ADMIN_LOG=pass=letmein LDAP_BIND=letmein";
    for line in lines.split_whitespace() {
        assert_eq!(shown(line), format!("{}=…", line.split_once('=').unwrap().0));
    }
}

#[test]
fn url_keeps_its_server_and_loses_its_keys() {
    let cases = [
        (
            "postgres://app:p@ss/w0rd@db:5432/app?sslmode=require",
            "postgres://app:…@db:5432/app?sslmode=require",
        ),
        ("redis://letmein@cache:6379", "redis://…@cache:6379"),
        ("https://abc@o1.example.com/42", "https://…@o1.example.com/42"),
        ("https://example.com/v1?key=letmein&page=2", "https://example.com/v1?key=…&page=2"),
        ("https://example.com/services/T0AB1/xK3p9ZqLm2", "https://example.com/…"),
        ("https://9f8e7d6c5b4a.example.com", "https://….example.com"),
        ("https://example.com/?href=letmein", "https://example.com/?href=…"),
        ("jdbc:mysql://db/app;password=letmein", "jdbc:mysql://db/…"),
    ];
    for (url, expected) in cases {
        assert_eq!(shown(&format!("SERVICE_URL='{url}'")), format!("SERVICE_URL='{expected}'"));
    }
}

#[test]
fn comments_and_the_lines_of_a_private_key_are_left_out() {
    let text = "# OLD=canary\r\nexport PORT=1 # canary\r\nKEY=\"-----BEGIN\ncanary=\n-----\"\nMIIEvQIBADANBgkq9w0=\nX9K2_Q7Z4M8P1=\n";
    assert_eq!(shown(text), "PORT=1\nKEY=\"…\"");
}

#[test]
fn marked_keys_go_from_any_text_and_json_stays_valid() {
    let key = format!("ghp_{}", "a1B2".repeat(9));
    let pem = "-----BEGIN RSA PRIVATE KEY-----\nMIIEcanary\nAB==\n-----END RSA PRIVATE KEY-----";
    let json = serde_json::json!([format!("a\n{key}"), pem, "https://me:canary99@example.com/"])
        .to_string();
    let redacted = redact_keys(&json);
    assert!(!redacted.contains("a1B2") && !redacted.contains("canary"), "{redacted}");
    serde_json::from_str::<serde_json::Value>(&redacted).unwrap();

    let prose = "Use npm_config_user_agent_string_of_mine, task-0123456789abcdefghijklm and https://a:1/b@c.";
    assert_eq!(redact_keys(prose), prose);
}

#[test]
fn command_loses_its_keys_and_nothing_else() {
    let redacted = |text: &str| redact_command_line(text, |_, _| ()).replace(DUMMY, "…");
    let with_keys = [
        "status --api-key <letmein> --verbose",
        "srv -v --token '<letmein>' <xK3p9ZqLm2xK3p9ZqLm2x>",
        "curl -H 'Authorization: Basic <dXNlcjpwYXNzd29yZA==>' https://hooks.example.com/T0AB/<xK3p9ZqLm2>",
        "Server=db;User Id=sa;Password=<letmein>;",
        "host=db user=me password=<letmein>",
        r#"{"region": "x", "key": "<xK3p9ZqLm2>","token":"<letmein>"}"#,
        "SLACK_TOKEN=<letmein> notify",
        "-p<Hunter2x>",
        "mysql -p'<letmein>' db; curl 'https://example.com/?a=1&b=2' -u me:<letmein>; curl -u <letmein>: a",
        r#"Server=db;Password=<le(tmein>; {"password":"<le&tmein>"}"#,
        "mysql -u root -p<Hunter2x> db; curl -su me:<letmein> https://example.com/s/<eEszcDlacUxtMg==>/mcp",
        "psql postgresql://app:<X)k;9|$MQ>@db/a postgresql://${USER}:<letmein>@db/a",
        r#"curl "https://api.example.com/<bot123456:AAHxK3p9ZqLm2>/send?chat_id=$CHAT&key=<letmein>""#,
        "curl -d done ntfy.example/<xK3p9ZqLm2xK> -u me:<letmein> https://me:<a/b>@$HOST/a",
        "db --password <Pa$$w0rd> --secret </9Xk2Lq8Zp0aB3dE5fG7> --token '<a(b c>' root:<letmein>@tcp(db)/app",
        "sshpass -p <letmein> ssh -p 22 host; redis-cli -h cache -p 6379 -a <letmein> ping",
    ];
    let marked = Regex::new("<.*?>").unwrap();
    for text in with_keys {
        assert_eq!(redacted(&text.replace(['<', '>'], "")), marked.replace_all(text, "…"));
    }
    let without = [
        r#"jq -r '.tool_input.file_path' | { read f; echo "$f" | grep -q '\.ts$' && npx prettier --write "$f"; }"#,
        r#"curl -H "Authorization: Bearer $TOKEN" -d "token=${TOKEN}" http://localhost:4000/events"#,
        "uv run ~/.claude/hooks/stop.py --hook pre-tool --session main --token-file ~/.token; exit 2",
        "grep -qE 'password=|secret: *' && find . -print; docker run -p8080:80 app:1.2.3",
        "npx -y @modelcontextprotocol/server-filesystem@2025.1.14 --no-token --port 80",
        r#"printf 'pwd: %s' "$PWD"; jq '{pwd: .cwd}'; node -e 'pwd=process.cwd()'; echo secret: do not"#,
        "lint --no-token check --rev 0123456789abcdef0123456789abcdef01234567 hooks.d/run_v2.sh",
        "curl 'http://localhost:4000/log?event=stop&text=all+done' https://example.com/guide#style",
        "uvx --from git+https://example.com/me/tool@0123456789abcdef0123456789abcdef01234567 tool",
        r#"docker run -u app:app -e TOKEN="$TOKEN" example.com/app@sha256:0123456789abcdef0123456789abcdef"#,
        r#"curl -u "me:$pass" "https://me:$pass@example.com/$user/a"; grep 'password=' a 'b'"#,
        r#"curl 'ntfy.example/a?email=me@example.com&click=https://example.com' -d "$(date -u +%H:%M)""#,
        "-port=8080 git+https://example.com:8443/me/a@main git+ssh://git@example.com:22/me/a@v1",
        "docker run -e OPENAPI_MCP_HEADERS={} app",
    ];
    without.iter().for_each(|text| assert_eq!(redacted(text), *text));
}

proptest! {
    #![proptest_config(crate::testing::seeded(256))]

    #[test]
    fn random_key_is_never_shown_whatever_its_name_or_place(
        name in "(APP_NAME|DB_HOST|FOO|API_KEY|SERVICE_URL|CLIENT_ID)",
        key in "[A-Za-z0-9]{8}[0-9][a-z][A-Z][A-Za-z0-9]{8,30}",
        form in "(K|'K'|\"K\"|a K|/a/K|https://K@a|https://a:K@a|https://a/K|https://a\\?K|https://a\\?b=K|https://K.a|1 # K|'\nK'|'K)",
    ) {
        let text = format!("{name}={}\n", form.replace('K', &key));
        prop_assert!(!shown(&text).contains(&key), "{}", shown(&text));
    }

    #[test]
    fn any_command_stays_as_it_is_or_gets_a_dummy(
        text in "(https://|a\\.b/|a\\.b/@|mysql -p|--token|curl -u|xK3p9ZqLm2|[=#'\" :/@?&$aé]){0,20}",
    ) {
        let once = redact_command_line(&text, |_, _| ());
        prop_assert!(once == text || once.contains(DUMMY), "{once}");
    }

    #[test]
    fn any_text_gives_one_line_for_each_variable(text in "(A_URL|[=#'\"\\\\ \r\n:/@?,aé]|://){0,30}") {
        let redacted = redact_dotenv(&text, |_, _| None).text;
        prop_assert!(redacted.lines().skip(1).all(|line| line.contains('=')), "{redacted}");
    }
}
