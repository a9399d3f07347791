# A pod's PATH may lack the system's folders. They go last, so they hide nothing.
case :$PATH: in *:/usr/bin:*) ;; *) export PATH="${PATH:+$PATH:}/usr/bin"; esac
case :$PATH: in *:/bin:*) ;; *) export PATH="$PATH:/bin"; esac
