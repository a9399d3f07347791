//! What a C library would give: the entry point, and the functions that the compiler calls.

use core::ffi::{CStr, c_char};

use crate::system::{exit, write_all};

/// The process's variables, as `execve` takes them.
#[derive(Clone, Copy)]
pub struct Environment(pub *const *const c_char);

#[cfg(target_arch = "x86_64")]
core::arch::global_asm!(".globl _start", "_start:", "mov rdi, rsp", "call {}", sym start);
#[cfg(target_arch = "aarch64")]
core::arch::global_asm!(".globl _start", "_start:", "mov x0, sp", "bl {}", sym start);

/// `stack` is as the kernel left it: a count, the arguments, a null, and the variables.
unsafe extern "C" fn start(stack: *const usize) -> ! {
    let mut arguments = [c""; 4];
    // SAFETY: that layout is Linux's, and the strings last as long as the process.
    let (count, environment) = unsafe {
        let (count, first) = (*stack, stack.add(1).cast::<*const c_char>());
        for (place, argument) in arguments.iter_mut().enumerate().take(count) {
            *argument = CStr::from_ptr(*first.add(place));
        }
        (
            count.min(arguments.len()),
            Environment(first.add(count + 1)),
        )
    };
    match crate::main(&arguments[..count], environment) {
        Ok(()) => exit(0),
        Err(words) => fail(words),
    }
}

/// Says `words` on stderr, and exits.
pub fn fail(words: &str) -> ! {
    for part in [porthole_keeper::NAME, ": ", words, "\n"] {
        write_all(crate::system::standard(2), part.as_bytes());
    }
    exit(1)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail("it met a fault of its own")
}

/// The compiled `core` names these two, though nothing unwinds.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Resume() -> ! {
    exit(1)
}

// Each access below is volatile, or the compiler would turn the loop into a call of itself.
// SAFETY: the callers keep C's contracts.

#[unsafe(no_mangle)]
unsafe extern "C" fn memmove(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    let forwards = to.cast_const() < from;
    for step in 0..count {
        let at = if forwards { step } else { count - 1 - step };
        unsafe { to.add(at).write_volatile(from.add(at).read_volatile()) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    for at in 0..count {
        unsafe { to.add(at).write_volatile(from.add(at).read_volatile()) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, count: usize) -> *mut u8 {
    for at in 0..count {
        unsafe { to.add(at).write_volatile(byte as u8) };
    }
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, count: usize) -> i32 {
    let byte = |of: *const u8, at| i32::from(unsafe { of.add(at).read_volatile() });
    let mut differences = (0..count).map(|at| byte(left, at) - byte(right, at));
    differences.find(|it| *it != 0).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, count: usize) -> i32 {
    i32::from(
        (0..count)
            .any(|at| unsafe { left.add(at).read_volatile() != right.add(at).read_volatile() }),
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    let mut length = 0;
    while unsafe { text.add(length).read_volatile() } != 0 {
        length += 1;
    }
    length
}
