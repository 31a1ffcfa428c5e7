//! The values of a sandbox's parameters, or its labels.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::printable;

const MAX_PAIRS: usize = 16;
const MAX_NAME_BYTES: usize = 63;
const MAX_VALUE_BYTES: usize = 256;
/// They travel in the token, and stand in every line of the trail.
const MAX_TOTAL_BYTES: usize = 1024;

/// A few short names, each with a value. A copy costs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyValues(Option<Arc<BTreeMap<String, String>>>);

impl KeyValues {
    /// Checks the names, the values and their sizes.
    pub fn new(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self, String> {
        let (mut all, mut bytes) = (BTreeMap::new(), 0);
        for (name, value) in pairs {
            check_name(&name)?;
            if !(1..=MAX_VALUE_BYTES).contains(&value.len()) || printable(&value) != value {
                return Err(format!(
                    "the value of `{name}` must be 1 to {MAX_VALUE_BYTES} bytes of printable text"
                ));
            }
            bytes += name.len() + value.len();
            if all.get(&name).is_some_and(|earlier| *earlier != value) {
                return Err(format!("`{name}` is given twice"));
            }
            all.insert(name, value);
            if all.len() > MAX_PAIRS || bytes > MAX_TOTAL_BYTES {
                return Err(format!(
                    "there is room for {MAX_PAIRS} names, and {MAX_TOTAL_BYTES} bytes in all"
                ));
            }
        }
        Ok(Self((!all.is_empty()).then(|| Arc::new(all))))
    }

    /// Reads texts of the form `NAME=VALUE`.
    pub fn parse(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let pairs = texts.into_iter().map(|text| {
            let (name, value) = text.as_ref().split_once('=').ok_or("expected NAME=VALUE")?;
            Ok((name.trim().to_owned(), value.trim().to_owned()))
        });
        Self::new(pairs.collect::<Result<Vec<_>, String>>()?)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// The value of this name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.as_ref()?.get(name).map(String::as_str)
    }

    /// Each name with its value, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|all| all.iter()).map(|(name, value)| (&**name, &**value))
    }

    /// Whether this has all that `other` has.
    pub fn includes(&self, other: &Self) -> bool {
        other.iter().all(|(name, value)| self.get(name) == Some(value))
    }

    /// Those whose names are `wanted`.
    pub fn only(&self, wanted: impl Fn(&str) -> bool) -> Self {
        if self.iter().all(|(name, _)| wanted(name)) {
            return self.clone();
        }
        let kept = self.iter().filter(|(name, _)| wanted(name));
        let kept: BTreeMap<_, _> = kept.map(|(name, value)| (name.into(), value.into())).collect();
        Self((!kept.is_empty()).then(|| Arc::new(kept)))
    }
}

fn check_name(name: &str) -> Result<(), String> {
    let is_name = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    is_name.then_some(()).ok_or_else(|| {
        format!(
            "a name starts with a letter or digit, and has up to {MAX_NAME_BYTES} of those and `-_./`"
        )
    })
}

/// As `customer=acme repo=acme/app`.
impl fmt::Display for KeyValues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&pairs.join(" "))
    }
}

impl Serialize for KeyValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// A whole number is taken as its digits, since jobs are often numbered.
impl<'de> Deserialize<'de> for KeyValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde_json::Value;
        let written = Option::<BTreeMap<String, Value>>::deserialize(deserializer)?;
        let pairs = written.into_iter().flatten().map(|(name, value)| match value {
            Value::String(text) => Ok((name, text)),
            Value::Number(number) if !number.is_f64() => Ok((name, number.to_string())),
            _ => check_name(&name).and(Err(format!("the value of `{name}` must be a string"))),
        });
        pairs.collect::<Result<Vec<_>, _>>().and_then(Self::new).map_err(D::Error::custom)
    }
}
