//! Reads the CTS's CSV lists, as Khronos ships them and as editors and spreadsheets save them.

use super::invocation::Invocation;
use crate::listings::number_repeats;
use crate::reason::quote;
use farm_model::{DeviceType, SuiteError, TestList};

#[derive(Debug, Clone, PartialEq)]
pub struct ListRow {
    /// With its device type in front, if it has one.
    pub name: String,
    pub only_for: Option<DeviceType>,
    pub invocation: Invocation,
}

pub fn rows(list: &TestList) -> Result<Vec<ListRow>, SuiteError> {
    let text = list.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines: Vec<(usize, &str)> =
        (1..).zip(text.split(['\n', '\r'])).filter(|(_, line)| holds_a_row(line)).collect();
    // Of equally common separators the last wins, which is the CTS's own.
    let count = |separator: &u8| {
        lines.iter().filter(|(_, line)| line.trim().as_bytes().contains(separator)).count()
    };
    let separator = [b'\t', b';', b','].into_iter().max_by_key(count).unwrap_or(b',');

    let read = |(number, line)| {
        let at_line = |cause| SuiteError::BadInput(format!("{}:{number}: {cause}", list.file_name));
        row(line, separator).map_err(at_line)
    };
    let mut rows = lines.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
    number_repeats(&mut rows, |row| &mut row.name);
    if rows.is_empty() {
        let file = &list.file_name;
        return Err(SuiteError::BadInput(format!("{file}: the list has no rows; {EXPECTED}")));
    }
    Ok(rows)
}

const EXPECTED: &str = "write \"NAME,folder/binary arguments\", with CL_DEVICE_TYPE_CPU or the \
                        like as a column in front for one type of device, or start a comment with #";

fn holds_a_row(line: &str) -> bool {
    let content = line.trim_start_matches(|c: char| c.is_whitespace() || "\",;".contains(c));
    // Excel may announce its separator in a line of its own.
    let announces = content.trim_end().len() <= 6 && content.starts_with("sep=");
    !(content.is_empty() || content.starts_with('#') || announces)
}

fn row(line: &str, separator: u8) -> Result<ListRow, String> {
    if line.matches('"').count() % 2 == 1 {
        return Err("a quotation mark is not closed; close it on the same line".into());
    }
    let mut columns = cells(line, separator);
    if let [only] = &columns[..] {
        // A spreadsheet that expected another separator has kept the line in one cell.
        columns = cells(only, b',');
    }
    let (prefix, name, command) = match &columns[..] {
        [name, command] if !is_device_type(name) => (None, name, command),
        [prefix, name, command] if is_device_type(prefix) => {
            (Some(prefix.to_ascii_uppercase()), name, command)
        }
        _ => return Err(format!("{:?} is no row; {EXPECTED}", quote(line))),
    };
    if name.is_empty() || name.contains(|c: char| c == '@' || c.is_control()) {
        return Err(format!(
            "the name {:?} is empty or holds @ or a control character; rename the row",
            quote(name)
        ));
    }
    Ok(ListRow {
        only_for: prefix.as_deref().map(device_type).transpose()?.flatten(),
        name: prefix.map_or_else(|| name.clone(), |prefix| format!("{prefix}, {name}")),
        invocation: plain_command(command).parse()?,
    })
}

/// The CTS's runner hands a command to a shell, so people protect wildcards from that. Any other
/// backslash is a separator of Windows, as in the CTS's own list for Direct3D.
pub fn plain_command(command: &str) -> String {
    let words = command.split_whitespace().map(|word| {
        let unquoted = |mark| word.strip_prefix(mark)?.strip_suffix(mark);
        let word = unquoted('\'').or_else(|| unquoted('"')).unwrap_or(word);
        word.replace(r"\*", "*").replace(r"\[", "[").replace(r"\]", "]").replace('\\', "/")
    });
    words.collect::<Vec<_>>().join(" ")
}

/// The trimmed cells of a line, less the empty ones that pad it.
fn cells(line: &str, separator: u8) -> Vec<String> {
    // A reader takes long to build, so only lines with quotation marks get one.
    let record: csv::StringRecord = if line.contains('"') {
        let mut reader = csv::ReaderBuilder::new();
        let mut reader =
            reader.has_headers(false).delimiter(separator).from_reader(line.trim().as_bytes());
        reader.records().next().and_then(Result::ok).unwrap_or_default()
    } else {
        line.trim().split(char::from(separator)).collect()
    };
    // Quotation marks after a blank are not the format's, but people mean the same by them.
    let trimmed = record.iter().map(|cell| {
        let cell = cell.trim();
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell).trim()
    });
    let mut cells: Vec<_> = trimmed.skip_while(|cell| cell.is_empty()).map(String::from).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

fn is_device_type(cell: &str) -> bool {
    cell.to_ascii_uppercase().starts_with("CL_DEVICE_TYPE_")
}

fn device_type(prefix: &str) -> Result<Option<DeviceType>, String> {
    match prefix.trim_start_matches("CL_DEVICE_TYPE_") {
        "ALL" | "DEFAULT" => Ok(None),
        word => word.to_ascii_lowercase().parse().map(Some).map_err(|_| {
            format!(
                "{:?} is no device type; end it in CPU, GPU, ACCELERATOR or CUSTOM",
                quote(prefix)
            )
        }),
    }
}
