# Calls getppid() 30 times from one line, and 10 times from another.
@noinline function price(first)
    if first
        return 1 + ccall(:getppid, Cint, ()) # FIRST
    end
    return 2 * ccall(:getpid, Cint, ()) + 3 * ccall(:getppid, Cint, ()) # SECOND
end

@noinline total() = sum(price(i <= 30) for i in 1:40)

println(total())
